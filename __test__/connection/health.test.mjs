import assert from 'node:assert/strict'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import {
  BOUNDED,
  MISSING_TABLE,
  openInSchema,
  REFUSED_SIGN_IN,
  startConnection,
  tableOf,
} from '../support/connections.mjs'
import {
  emulate,
  foregroundKinds,
  MIB,
  outage,
  padded,
  range,
  rejection,
  start,
  temporaryDirectory,
  until,
} from '../support/setup.mjs'
import { bulky } from '../support/spool.mjs'

const HEALTHY = { ok: true, problems: [] }

/** Waits for a problem with this code, and checks its shape. */
async function problemOf(source, errorCode) {
  const find = () => source.health().problems.find((problem) => problem.errorCode === errorCode)
  await until(find)
  const problem = find()
  assert.equal(source.health().ok, false)
  assert.ok(problem.since instanceof Date && problem.since <= new Date() && problem.since > Date.now() - 90_000)
  assert.match(problem.message, /\w+ \w+/)
  return problem
}

async function recovers(source) {
  await until(() => source.health().ok)
  assert.deepEqual(source.health(), HEALTHY)
}

describe('health', { ...BOUNDED, concurrency: true }, () => {
  test('is good before and after a row, and makes no request', async (t) => {
    const { connection, emulator } = await startConnection(t)
    assert.deepEqual(connection.health(), HEALTHY)
    await connection.table('EVENTS').appendRowWithWait({ id: 0 })
    for (let call = 0; call < 10; call++) assert.deepEqual(connection.health(), HEALTHY)
    await connection.table('EVENTS').appendRowWithWait({ id: 1 })
    assert.deepEqual(foregroundKinds(emulator.requests), ['hostname', 'token', 'append', 'append'])
    assert.ok(emulator.requests.filter(({ kind }) => kind === 'status').length <= 2)
  })

  test('names a refused sign-in once, with no table, from its first refusal until one succeeds', async (t) => {
    const { connection, emulator } = await startConnection(t)
    const appendToBoth = () => ['A', 'B'].map((name) => connection.table(name).appendRowWithWait({ id: 0 }))
    const end = emulator.fault({ on: 'all', times: Infinity, ...REFUSED_SIGN_IN })
    await Promise.all(appendToBoth().map(rejection))
    const { table, since } = await problemOf(connection, 'SfApiAuthError')
    assert.equal(table, undefined)
    await Promise.all(appendToBoth().map(rejection))
    assert.deepEqual(
      connection.health().problems.map((problem) => problem.since),
      [since],
    )
    end()
    await connection.ready()
    await recovers(connection)
  })

  test('names a missing table until a row lands in that table', async (t) => {
    const { connection, emulator } = await startConnection(t)
    emulator.fault(MISSING_TABLE)
    await rejection(connection.table('orders').appendRowWithWait({ id: 0 }))
    await connection.table('CLICKS').appendRowWithWait({ id: 0 })
    assert.equal((await problemOf(connection, 'SfApiNotFoundError')).table, 'DB.PUBLIC.ORDERS')
    assert.equal(connection.health().problems.length, 1)
    await connection.table('orders').appendRowWithWait({ id: 1 })
    await recovers(connection)
  })

  for (const [cause, fault, errorCode] of [
    ['is missing', MISSING_TABLE, 'SfApiNotFoundError'],
    ['gets a plain-text 400', { status: 400, body: 'Bad Request' }, 'SfApiUserError'],
  ]) {
    test(`names a spooled table that is paused because it ${cause}`, async (t) => {
      const { connection, emulator, ids } = await startConnection(t, { spool: {} })
      const end = emulator.fault({ ...fault, times: Infinity, when: (request) => tableOf(request) === 'ORDERS' })
      await connection.table('ORDERS').appendRowToSpool({ id: 0 })
      await connection.table('CLICKS').appendRowWithWait({ id: 0 })
      assert.equal((await problemOf(connection, errorCode)).table, 'DB.PUBLIC.ORDERS')
      end()
      await recovers(connection)
      assert.deepEqual(ids('ORDERS'), [0])
    })
  }

  test('names a buffer that is over 70% full, and not one that is half full', async (t) => {
    const { connection, emulator } = await startConnection(t, { maxBufferedBytes: 8 * MIB })
    const end = outage(emulator)
    async function fillTo(fraction) {
      while (connection.getStats().bufferedBytes < fraction * 8 * MIB) {
        connection.table('EVENTS').appendRows(range(50).map((id) => padded(id)))
        await new Promise(setImmediate)
      }
    }
    await fillTo(0.5)
    assert.ok(connection.health().problems.every(({ errorCode }) => errorCode !== 'ReceiverSaturated'))
    await fillTo(0.71)
    assert.match((await problemOf(connection, 'ReceiverSaturated')).message, /maxBufferedBytes/)
    end()
    await connection.waitForFlush()
    await recovers(connection)
  })

  test('names a spool that is over 70% full', async (t) => {
    const { connection, emulator } = await startConnection(t, { spool: { maxBytes: 8 * MIB } })
    const end = outage(emulator)
    for (let id = 0; connection.getStats().spooledBytes < 0.71 * 8 * MIB; id++) {
      await connection.table('EVENTS').appendRowToSpool(bulky(id, 50_000))
    }
    assert.match((await problemOf(connection, 'ReceiverSaturated')).message, /spool/i)
    end()
    await connection.waitForFlush()
    await recovers(connection)
  })

  test('names an outage only once it has lasted 10 seconds', async (t) => {
    const { connection, emulator } = await startConnection(t)
    const end = outage(emulator)
    const startedAtMs = performance.now()
    const append = connection.table('EVENTS').appendRowWithWait({ id: 0 })
    await problemOf(connection, 'HttpRetriesExhaustedError')
    assert.ok(performance.now() - startedAtMs > 9500)
    end()
    await append
    await recovers(connection)
  })

  test('names a request that has had no answer for 10 seconds', async (t) => {
    const { connection, emulator } = await startConnection(t)
    emulator.fault({ hang: true })
    connection
      .table('EVENTS')
      .appendRowWithWait({ id: 0 })
      .catch(() => {})
    assert.equal((await problemOf(connection, 'HttpRetriesExhaustedError')).table, 'DB.PUBLIC.EVENTS')
  })

  test('does not name a short outage later on', async (t) => {
    const { connection, emulator } = await startConnection(t, { retryTimeoutMs: 200 })
    emulator.fault({ status: 503, times: Infinity, when: (request) => tableOf(request) === 'RARE' })
    await rejection(connection.table('RARE').appendRowWithWait({ id: 0 }))
    // The hanging request is named 10 s after it began, by when the outage would have been.
    emulator.fault({ hang: true, when: (request) => tableOf(request) === 'SLOW' })
    connection
      .table('SLOW')
      .appendRowWithWait({ id: 0 })
      .catch(() => {})
    await until(() => !connection.health().ok)
    assert.deepEqual(
      connection.health().problems.map(({ table }) => table),
      ['DB.PUBLIC.SLOW'],
    )
  })

  test('names each table that is forbidden', async (t) => {
    const { connection, emulator } = await startConnection(t)
    emulator.fault({ status: 403, times: Infinity })
    await Promise.all(['A', 'B'].map((name) => rejection(connection.table(name).appendRowWithWait({ id: 0 }))))
    assert.deepEqual(
      connection.health().problems.map(({ table }) => table),
      ['DB.PUBLIC.A', 'DB.PUBLIC.B'],
    )
  })

  test('names rows that a status shows to be rejected, without their values', async (t) => {
    const rejectRow = (row) => row.card && `Cannot cast ${row.card}`
    const { connection } = await startConnection(t, { emulator: { rejectRow } })
    const orders = connection.table('ORDERS')
    await orders.appendRowWithWait({ id: 0 })
    await orders.getChannelStatus()
    assert.deepEqual(connection.health(), HEALTHY)
    await orders.appendRowWithWait({ card: 'alice-4111' })
    await orders.getChannelStatus()
    assert.equal((await problemOf(connection, 'SfApiUserError')).table, 'DB.PUBLIC.ORDERS')
    assert.doesNotMatch(inspect(connection.health(), { depth: null }), /alice/)
  })

  test('leaves out rows that were rejected before the connection began', async (t) => {
    const { connection, emulator } = await startConnection(t, { emulator: { rejectRow: () => 'Cannot cast' } })
    await connection.table('ORDERS').appendRowWithWait({ id: 0 })
    const { lastErrorTimestamp } = await connection.table('ORDERS').getChannelStatus()
    await until(() => Date.now() > lastErrorTimestamp.getTime() + 1)
    const restarted = openInSchema(t, emulator.properties).connection
    assert.equal((await restarted.table('ORDERS').getChannelStatus()).rowsErrorCount, 1)
    assert.deepEqual([connection.health().ok, restarted.health()], [false, HEALTHY])
  })

  test('names a spool that cannot be written', { skip: process.platform === 'win32' }, async (t) => {
    const { connection, emulator, dir } = await startConnection(t, { spool: {} })
    outage(emulator)
    const channel = connection.table('EVENTS')
    await channel.appendRowToSpool({ id: 0 })
    rmSync(dir, { recursive: true })
    writeFileSync(dir, '')
    // The open segment takes rows until it is full, and the next one cannot be created.
    async function appendTwentyMegabytes() {
      for (const id of range(40)) await channel.appendRowToSpool(bulky(id, 500_000))
    }
    await assert.rejects(appendTwentyMegabytes(), { errorCode: 'SpoolError' })
    await problemOf(connection, 'SpoolError')
  })

  test('names spooled rows that are meant for another host', async (t) => {
    const elsewhere = await emulate(t)
    elsewhere.fault({ on: 'all', status: 503, times: Infinity })
    const properties = { url: elsewhere.url.replace('127.0.0.1', 'localhost') }
    const { connection: earlier, dir } = await startConnection(t, { properties, spool: {} })
    await earlier.table('EVENTS').appendRowToSpool({ id: 0 })
    await earlier.close({ waitForFlush: false })

    const { connection, ids } = await startConnection(t, { spool: { dir } })
    assert.match((await problemOf(connection, 'SpoolError')).message, /localhost/)
    await connection.close()
    assert.deepEqual(ids('EVENTS'), [])
  })

  test('names a spool file of a newer format, and goes on', async (t) => {
    const dir = temporaryDirectory(t)
    writeFileSync(join(dir, 'owner-1.spool3'), 'From a later release')
    const { connection, ids } = await startConnection(t, { spool: { dir } })
    assert.match((await problemOf(connection, 'SpoolError')).message, /newer|later/)
    await connection.table('EVENTS').appendRowWithWait({ id: 0 })
    await connection.close()
    assert.deepEqual(ids('EVENTS'), [0])
  })

  test('is on a table client too', async (t) => {
    const { emulator, client, channel } = await start(t)
    assert.deepEqual(client.health(), HEALTHY)
    emulator.fault(MISSING_TABLE)
    await rejection(channel.appendRowWithWait({ id: 0 }))
    assert.equal((await problemOf(client, 'SfApiNotFoundError')).table, 'DB.PUBLIC.EVENTS')
    await channel.appendRowWithWait({ id: 1 })
    await recovers(client)
  })
})
