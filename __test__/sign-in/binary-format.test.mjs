// A custom pipe reads binary values in its account's format, which a client learns once it has signed in.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { createClient } from 'snowfeed'
import { BOUNDED, SCHEMA, startConnection } from '../support/connections.mjs'
import { emulate, until } from '../support/setup.mjs'

const ROW = { data: Buffer.from('snow'), nested: [{ data: new Uint8Array([0x69, 0x63, 0x65]) }], text: 'c25vdw==' }
const written = (data, nested) => ({ data, nested: [{ data: nested }], text: 'c25vdw==' })
const WRITTEN = {
  BASE64: written('c25vdw==', 'aWNl'),
  HEX: written('736e6f77', '696365'),
  'UTF-8': written('snow', 'ice'),
}
const CUSTOM = { pipeName: 'CUSTOM' }

/** From now on, the pipes that `when` picks report this format. */
function reportFormat(emulator, binary_input_format, when) {
  const body = { parameter_overrides: { binary_input_format } }
  emulator.fault({ on: 'pipe-info', stage: 'after', times: Infinity, body, when })
}

/** The rows of a pipe, with hexadecimal digits in lower case, which Snowflake does not mind. */
function rowsOf(emulator, pipeName) {
  const lowerHex = (_, value) => (typeof value === 'string' && /^[\dA-F]+$/.test(value) ? value.toLowerCase() : value)
  return emulator.rows(pipeName, { raw: true }).map((line) => JSON.parse(line, lowerHex))
}

const lookUps = (emulator) => emulator.requests.filter(({ kind }) => kind === 'pipe-info').length

async function openClient(t, emulator, pipeName, properties) {
  const client = await createClient({ ...SCHEMA, pipeName, properties: { ...emulator.properties, ...properties } })
  t.after(() => client.close({ waitForFlush: false }))
  return client
}

describe('a Buffer', { ...BOUNDED, concurrency: true }, () => {
  for (const [reported, format] of [
    ['HEX', 'HEX'],
    ['BASE64', 'BASE64'],
    ['UTF-8', 'UTF-8'],
    [undefined, 'BASE64'],
  ]) {
    test(`goes as ${format} to a client's pipe that reports ${reported ?? 'no format'}`, async (t) => {
      const emulator = await emulate(t)
      reportFormat(emulator, reported)
      const client = await openClient(t, emulator, 'CUSTOM')
      assert.equal(client.binaryInputFormat, format)
      await (await client.getElasticChannel()).appendRowWithWait(ROW)
      await (await client.openChannel({ name: 'EU' })).channel.appendRowWithWait(ROW, '0')
      assert.deepEqual([rowsOf(emulator, 'CUSTOM'), lookUps(emulator)], [[WRITTEN[format], WRITTEN[format]], 1])
    })

    test(`goes as ${format} to a connection's pipe that reports ${reported ?? 'no format'}`, async (t) => {
      const { connection, emulator } = await startConnection(t)
      reportFormat(emulator, reported)
      // The first is appended before the format can be known.
      await connection.table('EVENTS', CUSTOM).appendRowWithWait(ROW)
      await connection.table('EVENTS', CUSTOM).appendRowWithWait(ROW)
      const { channel } = await connection.openChannel('EVENTS', { name: 'EU', ...CUSTOM })
      await channel.appendRowWithWait(ROW, '0')
      assert.deepEqual(rowsOf(emulator, 'CUSTOM'), Array(3).fill(WRITTEN[format]))
    })
  }

  test("follows each pipe's own format on one connection", async (t) => {
    const { connection, emulator } = await startConnection(t)
    reportFormat(emulator, 'HEX', ({ path }) => path.includes('CUSTOM'))
    const options = [CUSTOM, { pipeName: 'OTHER' }, undefined]
    await Promise.all(options.map((each) => connection.table('EVENTS', each).appendRowWithWait(ROW)))
    assert.deepEqual(
      ['CUSTOM', 'OTHER', 'EVENTS'].flatMap((name) => rowsOf(emulator, name)),
      [WRITTEN.HEX, WRITTEN.BASE64, WRITTEN.BASE64],
    )
  })

  test('goes as base64 to a default pipe, which is not asked', async (t) => {
    const { connection, emulator } = await startConnection(t)
    reportFormat(emulator, 'HEX')
    await connection.table('EVENTS').appendRowWithWait(ROW)
    await (await (await openClient(t, emulator, 'EVENTS-STREAMING')).getElasticChannel()).appendRowWithWait(ROW)
    assert.deepEqual([rowsOf(emulator, 'EVENTS'), lookUps(emulator)], [[WRITTEN.BASE64, WRITTEN.BASE64], 0])
  })

  test('follows the binary_input_format property, and then the pipe is not asked', async (t) => {
    const properties = { binary_input_format: 'BASE64' }
    const { connection, emulator } = await startConnection(t, { properties })
    reportFormat(emulator, 'HEX')
    await connection.table('EVENTS', CUSTOM).appendRowWithWait(ROW)
    await (await (await openClient(t, emulator, 'CUSTOM', properties)).getElasticChannel()).appendRowWithWait(ROW)
    assert.deepEqual([rowsOf(emulator, 'CUSTOM'), lookUps(emulator)], [[WRITTEN.BASE64, WRITTEN.BASE64], 0])
  })

  test('waits for the format while the pipe cannot be asked', async (t) => {
    const { connection, emulator } = await startConnection(t)
    emulator.fault({ on: 'pipe-info', status: 503, times: 2 })
    reportFormat(emulator, 'HEX')
    await connection.table('EVENTS', CUSTOM).appendRowWithWait(ROW)
    assert.deepEqual(rowsOf(emulator, 'CUSTOM'), [WRITTEN.HEX])
  })

  test("that was spooled before any sign-in is sent in the pipe's format by the next process", async (t) => {
    const { connection, emulator, dir } = await startConnection(t, { spool: {} })
    emulator.fault({ on: 'all', status: 503, times: Infinity })
    await connection.table('EVENTS', CUSTOM).appendRowToSpool(ROW)
    await connection.close({ waitForFlush: false })

    const next = await startConnection(t, { spool: { dir } })
    reportFormat(next.emulator, 'HEX')
    await until(() => next.emulator.rows('CUSTOM').length > 0)
    await next.connection.close()
    assert.deepEqual(rowsOf(next.emulator, 'CUSTOM'), [WRITTEN.HEX])
  })
})
