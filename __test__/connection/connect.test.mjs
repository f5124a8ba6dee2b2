import assert from 'node:assert/strict'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import { Connection, connect, StreamingIngestElasticChannel } from 'snowfeed'
import { BOUNDED, openConnection, SCHEMA, startConnection } from '../support/connections.mjs'
import { emulate, foregroundKinds, range, start, temporaryDirectory, thrown } from '../support/setup.mjs'

describe('connect', BOUNDED, () => {
  test('is synchronous, as is table, and neither makes a request', async (t) => {
    const { connection, emulator } = await startConnection(t)
    assert.ok(connection instanceof Connection)
    assert.ok(connection.table('EVENTS') instanceof StreamingIngestElasticChannel)
    assert.equal(connection.isClosed, false)
    // A request that had been started would arrive in the time that a whole sign-in and an append take elsewhere.
    await (await start(t)).channel.appendRowWithWait({ id: 0 })
    await connection.waitForFlush()
    await connection.close()
    assert.deepEqual(emulator.requests, [])
  })

  test('signs in at the first append', async (t) => {
    const { connection, emulator, ids } = await startConnection(t)
    await connection.table('EVENTS').appendRowWithWait({ id: 0 })
    assert.deepEqual(foregroundKinds(emulator.requests), ['hostname', 'token', 'append'])
    assert.deepEqual(ids('DB.PUBLIC.EVENTS'), [0])
  })

  test('throws at once for a wrong option, and names it', async (t) => {
    const { properties } = await emulate(t)
    const bad = {
      dbName: ['', 7],
      schemaName: ['', 7],
      clientName: [7],
      connectionName: [7],
      profilePath: [7],
      compression: ['brotli'],
      lingerMs: [-1, '50'],
      maxBufferedBytes: [0],
      maxInFlightRequests: [0, 1.5],
      connectTimeoutMs: [-1],
      requestTimeoutMs: [0],
      retryTimeoutMs: ['1'],
      spool: [{}, { dir: 7 }, { dir: temporaryDirectory(t), maxBytes: -1 }],
    }
    for (const [name, values] of Object.entries(bad)) {
      for (const value of values) {
        const expected = { errorCode: 'ConfigError', message: new RegExp(name) }
        assert.throws(() => connect({ properties, [name]: value }), expected, `${name}: ${inspect(value)}`)
      }
    }
    assert.throws(() => connect('DB.PUBLIC.EVENTS'), { errorCode: 'ConfigError' })
  })

  test('reads the profile and the key at once', async (t) => {
    const { properties } = await emulate(t)
    const absent = (name) => join(temporaryDirectory(t), name)
    const changed = (change) => ({ properties: { ...properties, ...change } })
    for (const [options, message] of [
      [{ profilePath: absent('profile.json') }, /profile\.json/],
      [changed({ user: undefined }), /user/],
      [changed({ private_key: 'AAAA' }), /key/],
      [changed({ private_key: undefined, private_key_file: absent('rsa_key.p8') }), /rsa_key\.p8/],
      [changed({ authorization_type: 'PASSWORD' }), /authorization_type/],
    ]) {
      assert.throws(() => connect(options), { errorCode: 'ConfigError', message })
    }
  })
})

describe('table', BOUNDED, () => {
  test('takes one, two or three parts, and fills in the rest', async (t) => {
    const { connection, ids } = await startConnection(t)
    const names = { a: 'DB.PUBLIC.A', 'raw.a': 'DB.RAW.A', 'other.raw.a': 'OTHER.RAW.A' }
    await Promise.all(Object.keys(names).map((name, id) => connection.table(name).appendRowWithWait({ id })))
    assert.deepEqual(Object.values(names).map(ids), [[0], [1], [2]])
  })

  test('takes quoted parts exactly, with their dots, quotes and case', async (t) => {
    const { connection, ids } = await startConnection(t)
    const names = ['"my.db".public."say ""hi""/é?"', 'DB.PUBLIC."events"', 'DB.PUBLIC.EVENTS', 'DB."a.b"."c"']
    await Promise.all(names.map((name, id) => connection.table(name).appendRowWithWait({ id })))
    assert.deepEqual(names.map(ids), [[0], [1], [2], [3]])
  })

  test('gives one instance for every spelling of a table, and another for another table or pipe', async (t) => {
    const { connection } = await startConnection(t)
    const channel = connection.table('t')
    for (const name of ['t', 'T', '"T"', 'public.t', 'db."PUBLIC".T']) {
      assert.equal(connection.table(name), channel, name)
    }
    for (const name of ['"t"', 'RAW.T', 'OTHER.PUBLIC.T']) assert.notEqual(connection.table(name), channel, name)
    const custom = connection.table('T', { pipeName: 'CUSTOM' })
    assert.notEqual(custom, channel)
    assert.equal(connection.table('t', { pipeName: 'custom' }), custom)
  })

  test('says what it writes to', async (t) => {
    const { connection } = await startConnection(t)
    const { dbName, schemaName, pipeName, channelName } = connection.table('SHOP.RAW.ORDERS')
    assert.deepEqual([dbName, schemaName, pipeName, channelName], ['SHOP', 'RAW', 'ORDERS-STREAMING', 'ELASTIC'])
  })

  test('sends through the pipe that it is given', async (t) => {
    const { connection, requests } = await startConnection(t)
    await connection.table('SHOP.RAW.ORDERS', { pipeName: 'CUSTOM' }).appendRowWithWait({ id: 0 })
    const path = decodeURIComponent(requests('append')[0].path).replaceAll('"', '')
    assert.equal(path, '/v2/streaming/data/databases/SHOP/schemas/RAW/pipes/CUSTOM/channels/ELASTIC/rows')
  })

  test('refuses a malformed name', async (t) => {
    const { connection } = await startConnection(t)
    for (const name of ['', '.', 'A.', '.A', 'A..B', 'A.B.C.D', '"A', 'A"B"', '""', undefined, null, 7, ['A']]) {
      assert.throws(() => connection.table(name), { errorCode: 'InvalidArgument' }, inspect(name))
    }
    for (const pipeName of ['', 7]) {
      assert.throws(() => connection.table('A', { pipeName }), { errorCode: 'InvalidArgument' }, inspect(pipeName))
    }
  })

  test('needs the parts that the connection has no default for', async (t) => {
    const emulator = await emulate(t)
    const { properties } = emulator
    for (const [defaults, name, missing] of [
      [{}, 'RAW.EVENTS', /dbName/],
      [{ schemaName: SCHEMA.schemaName }, 'EVENTS', /dbName/],
      [{ dbName: SCHEMA.dbName }, 'EVENTS', /schemaName/],
    ]) {
      const error = thrown(() => openConnection(t, { properties, ...defaults }).table(name))
      assert.equal(error.errorCode, 'InvalidArgument')
      assert.match(error.message, missing)
    }
    await openConnection(t, { properties }).table('A.B.C').appendRowWithWait({ id: 0 })
    assert.deepEqual(emulator.rows('A.B.C'), [{ id: 0 }])
  })

  test('reports the status of its own table', async (t) => {
    const { connection } = await startConnection(t)
    await connection.table('A').appendRowsWithWait([{ id: 0 }, { id: 1 }])
    await connection.table('B').appendRowWithWait({ id: 0 })
    const statuses = await Promise.all(['A', 'B'].map((name) => connection.table(name).getChannelStatus()))
    assert.deepEqual(
      statuses.map((status) => status.rowsInsertedCount),
      [2, 1],
    )
  })

  test('calls only its own handlers', async (t) => {
    const { connection } = await startConnection(t)
    const tokens = { A: [], B: [] }
    for (const name of Object.keys(tokens)) {
      connection.table(name).setSuccessHandler(({ appendTokens }) => tokens[name].push(...appendTokens))
    }
    for (const id of range(4)) connection.table(id % 2 ? 'B' : 'A').appendRow({ id }, id)
    await connection.waitForFlush()
    assert.deepEqual(tokens, { A: [0, 2], B: [1, 3] })
  })
})
