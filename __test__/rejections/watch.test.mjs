// Rows that Snowflake acknowledges and then rejects are noticed without anyone asking. The tests mostly wait for the
// next background status, so they run side by side and tell their logs apart by the client's name.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { inspect } from 'node:util'
import { defineTable, setLogger } from 'snowfeed'
import { runProgram } from '../support/child.mjs'
import { openInSchema, startConnection, startMockedConnection, tableNames } from '../support/connections.mjs'
import { samples } from '../support/metrics.mjs'
import { connect, emulate, numbered, range, until } from '../support/setup.mjs'

const INTERVAL_MS = 5000
const rejectRow = ({ id }) => (id >= 0 ? `Failed to cast variant value 4111${id} "hunter2" to BOOLEAN` : undefined)
const GOOD = { id: -1 }

const records = []
setLogger((record) => records.push(record))
const logsOf = (t) => records.filter(({ fields }) => fields.client === t.name)
const start = (t, options) => startConnection(t, { clientName: t.name, emulator: { rejectRow }, ...options })
const untilRejected = (owner, rows) => until(() => owner.getStats().rowsRejected >= rows)

/** A channel's own first status races its first rows, and if it loses, more statuses and other log records follow. */
const afterFirstStatus = (channel) => channel.getChannelStatus().then(() => channel)

/** A service whose statuses of the Elastic channel come from `statusOf(index)`. */
async function startScripted(t, statusOf) {
  const started = await startMockedConnection(t, { clientName: t.name })
  const { mock } = started
  mock.script.status = () => ({ body: { channel_statuses: { ELASTIC: statusOf(mock.requests('status').length - 1) } } })
  return { ...started, channel: started.connection.table('EVENTS') }
}

describe('rejected rows', { concurrency: true }, () => {
  test('are logged, counted and shown by health', async (t) => {
    const { connection } = await start(t)
    await connection.table('GOOD').appendRowWithWait(GOOD)
    await connection.table('EVENTS').appendRowsWithWait(numbered(100))
    await until(() => logsOf(t).length > 0)
    const [{ level, message, fields, serverMessage }, ...others] = logsOf(t)
    assert.deepEqual([level, fields.table, others], ['error', 'DB.PUBLIC.EVENTS', []])
    assert.match(message, /rejected 100 rows.*Failed to cast variant value … … to BOOLEAN/)
    assert.match(serverMessage, /hunter2/)
    const { ok, problems } = connection.health()
    assert.deepEqual([ok, problems.map(({ table }) => table)], [false, ['DB.PUBLIC.EVENTS']])
    assert.doesNotMatch(inspect([logsOf(t), problems]), /hunter2|4111/)
    const series = samples().filter(({ name, client }) => name === 'rows_rejected_total' && client === t.name)
    const byTable = Object.fromEntries(series.map(({ table, value }) => [table, value]))
    assert.deepEqual(
      [connection.getStats().rowsRejected, byTable],
      [100, { 'DB.PUBLIC.EVENTS': 100, 'DB.PUBLIC.GOOD': 0 }],
    )
  })

  test('are noticed by a table client, on a declared table, from a spool and on a custom pipe', async (t) => {
    const { connection, emulator } = await start(t, { spool: {} })
    const client = await connect(t, emulator.properties, { tableName: 'OWN' })
    await (await client.getElasticChannel()).appendRowsWithWait(numbered(3))
    await connection.table(defineTable('DECLARED', { id: 'INT' })).appendRowToSpool({ id: 0 })
    await connection.table('T', { pipeName: 'CUSTOM' }).appendRowToSpool({ id: 0 })
    await Promise.all([untilRejected(client, 3), untilRejected(connection, 2)])
    assert.deepEqual([client.health().ok, connection.health().problems.length], [false, 2])
  })

  test('are noticed on a Named channel whose rows have no offset', async (t) => {
    const { connection } = await start(t)
    const { channel } = await connection.openChannel('EVENTS', { name: 'a' })
    channel.appendRows(numbered(2))
    await untilRejected(connection, 2)
  })

  test('from before the client began are not new, and its own are counted exactly', async (t) => {
    const { connection: earlier, emulator } = await start(t, { clientName: 'earlier' })
    await Promise.all(['A', 'B'].map((table) => earlier.table(table).appendRowsWithWait(numbered(50))))
    const { lastErrorTimestamp } = await earlier.table('B').getChannelStatus()
    await until(() => Date.now() > lastErrorTimestamp.getTime() + 100)
    await earlier.close()
    // The service takes seconds to look at a row, so the first status is always ahead of it.
    emulator.fault({ delayMs: 300, times: Infinity })
    const { connection } = openInSchema(t, emulator.properties, { clientName: t.name })
    connection.table('A').appendRows([GOOD, GOOD])
    connection.table('B').appendRows([GOOD, GOOD, GOOD, { id: 0 }, { id: 1 }])
    await untilRejected(connection, 2)
    await connection.table('A').getChannelStatus()
    assert.deepEqual(
      [connection.getStats().rowsRejected, logsOf(t).map(({ fields }) => fields.table)],
      [2, ['DB.PUBLIC.B']],
    )
  })

  test('that a late first status mixes with old ones count as one, and the log says so', async (t) => {
    const status = () => ({ rows_error_count: 500, created_on_ms: 1, last_error_timestamp_ms: Date.now() + 1 })
    const { connection, channel } = await startScripted(t, status)
    await channel.appendRowWithWait(GOOD)
    await until(() => logsOf(t).length > 0)
    assert.match(logsOf(t)[0].message, /at least 1 and at most 500 rows/)
    assert.equal(connection.getStats().rowsRejected, 1)
  })

  test('are counted once when a status is out of date, and from zero when the channel is made again', async (t) => {
    const statuses = [
      [0, 1],
      [5, 1],
      [3, 1],
      [5, 1],
      [2, 2],
      [5, 1],
      [2, 3],
    ]
    const statusOf = (index) => ({ rows_error_count: statuses[index][0], created_on_ms: statuses[index][1] })
    const { connection, channel } = await startScripted(t, statusOf)
    for (const _ of statuses) await channel.getChannelStatus()
    assert.equal(connection.getStats().rowsRejected, 9)
  })

  test('are noticed when the status trails the last row by several polls', async (t) => {
    const statusOf = (index) => (index < 3 ? { rows_parsed: 7 } : { rows_parsed: 9, rows_error_count: 2 })
    const { connection, channel } = await startScripted(t, statusOf)
    await channel.appendRowsWithWait(numbered(2))
    await untilRejected(connection, 2)
  })

  test('are noticed while traffic goes on, with a status every few seconds', async (t) => {
    const { connection, requests } = await start(t)
    const channel = await afterFirstStatus(connection.table('EVENTS'))
    const asked = requests('status').length
    await until(async () => (await channel.appendRowWithWait({ id: 0 })) ?? logsOf(t).length === 2)
    const [first, second, ...others] = requests('status')
      .slice(asked)
      .map(({ receivedAtMs }) => receivedAtMs)
    assert.deepEqual([second - first >= INTERVAL_MS - 100, others], [true, []])
  })

  for (const [name, fault] of Object.entries({
    'the token is revoked': { expireTokens: true },
    'the host fails over': { failoverMs: 100 },
  })) {
    test(`are noticed although ${name} after the last row`, async (t) => {
      const { connection, emulator, requests } = await start(t)
      await connection.table('EVENTS').getChannelStatus()
      await connection.table('EVENTS').appendRowsWithWait(numbered(100))
      emulator.fault({ on: 'status', ...fault })
      await untilRejected(connection, 100)
      assert.equal(requests('token').length, 2)
    })
  }

  test('are noticed while three other tables are stuck', async (t) => {
    const { connection, emulator } = await start(t)
    emulator.fault({ status: 500, times: Infinity, when: ({ path }) => !path.includes('EVENTS') })
    await connection.table('EVENTS').getChannelStatus()
    await connection.table('EVENTS').appendRowsWithWait(numbered(100))
    for (const table of tableNames(3)) connection.table(table).appendRow(GOOD)
    await untilRejected(connection, 100)
  })

  test('a status that is always refused costs the appends one token', async (t) => {
    const { connection, emulator, requests } = await start(t)
    emulator.fault({ on: 'status', status: 401, times: Infinity })
    await until(async () => (await connection.table('EVENTS').appendRowWithWait(GOOD)) ?? logsOf(t).length > 0)
    await connection.table('EVENTS').appendRowWithWait(GOOD)
    assert.equal(requests('token').length, 2)
  })

  test('are not asked about on a channel that was dropped', async (t) => {
    const { connection, requests } = await start(t, { emulator: { commitDelayMs: 0 } })
    const { channel } = await connection.openChannel('EVENTS', { name: 'a' })
    channel.appendRow(GOOD)
    await channel.close({ drop: true })
    await delay(1000)
    const asked = requests('status').length
    await delay(INTERVAL_MS + 1500)
    assert.equal(requests('status').length, asked)
  })

  test('are not asked about once the table is idle, until it has traffic again', async (t) => {
    const { connection, requests } = await start(t)
    const channel = await afterFirstStatus(connection.table('EVENTS'))
    await channel.appendRowWithWait({ id: 0 })
    await untilRejected(connection, 1)
    const asked = requests('status').length
    // Only the passing of time can show that nothing happens.
    await delay(INTERVAL_MS + 1500)
    assert.equal(requests('status').length, asked)
    await channel.appendRowWithWait({ id: 1 })
    await untilRejected(connection, 2)
  })

  for (const [name, fault] of Object.entries({
    hangs: { hang: true },
    'is down': { status: 503 },
    'is forbidden': { status: 403 },
  })) {
    test(`a status that ${name} delays no append and no close, and causes no sign-in`, async (t) => {
      const { connection, emulator, requests } = await start(t, { maxInFlightRequests: 1 })
      emulator.fault({ on: 'status', times: Infinity, ...fault })
      const appendToAll = () =>
        Promise.all(tableNames(8).map((table) => connection.table(table).appendRowWithWait(GOOD)))
      await until(async () => (await appendToAll()) && requests('status').length >= (fault.hang ? 1 : 16))
      await appendToAll()
      assert.deepEqual([connection.health().ok, connection.getStats().retries, requests('token').length], [true, 0, 1])
      if (fault.hang) assert.equal(requests('status').length, 1)
      await connection.close({ timeoutMs: 10_000 })
    })
  }

  test('a status that keeps failing is warned of once', async (t) => {
    const { connection, emulator } = await start(t)
    emulator.fault({ on: 'status', status: 403, times: Infinity })
    await connection.table('EVENTS').appendRowsWithWait(range(3).map(() => GOOD))
    await until(() => logsOf(t).length > 0)
    assert.deepEqual(
      logsOf(t).map(({ level }) => level),
      ['warn'],
    )
    assert.match(logsOf(t)[0].message, /rejected rows may go unnoticed/)
  })

  test('a status that hangs does not keep the process alive', async (t) => {
    const emulator = await emulate(t)
    emulator.fault({ on: 'status', hang: true, times: Infinity })
    const { code, stderr } = await runProgram(t, 'left-open.mjs', { properties: emulator.properties }).exited
    assert.deepEqual([code, stderr, emulator.rows('EVENTS').length], [0, '', 1])
  })
})
