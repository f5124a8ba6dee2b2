import assert from 'node:assert/strict'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { describe, test } from 'node:test'
import { mockClickHouse } from '../support/clickhouse.mjs'
import { BOUNDED, startConnection } from '../support/connections.mjs'
import { startFiles } from '../support/files.mjs'
import { numbered, start, until } from '../support/setup.mjs'

const CHANNEL = 'snowfeed:request'

/** `received(count)` waits for that many messages, and gives all that have come. */
function listenToRequests(t) {
  const messages = []
  const listener = (message) => messages.push(message)
  const stop = () => unsubscribe(CHANNEL, listener)
  subscribe(CHANNEL, listener)
  t.after(stop)
  return { stop, received: (count) => until(() => messages.length >= count).then(() => messages) }
}

const fields = (messages, ...names) => messages.map((message) => names.map((name) => message[name]))

describe(`the diagnostics channel ${CHANNEL}`, BOUNDED, () => {
  test('describes each request that carried rows, and no other', async (t) => {
    const { received } = listenToRequests(t)
    const { connection, emulator, requests } = await startConnection(t)
    emulator.fault({ delayMs: 50 })
    const startedAtMs = performance.now()
    await connection.table('clicks').appendRowsWithWait(numbered(3))
    await connection.table('clicks').getChannelStatus()
    await connection.close()

    const [{ duration, ...message }, ...others] = await received(1)
    const bytes = requests('append')[0].bodyBytes
    const expected = { destination: 'snowflake', table: 'DB.PUBLIC.CLICKS', rows: 3, bytes, status: 200, attempt: 1 }
    assert.deepEqual([message, others], [expected, []])
    assert.ok(duration >= 45 && duration <= performance.now() - startedAtMs, `${duration} ms`)
  })

  for (const [name, spool] of [
    ['without a spool', undefined],
    ['with a spool', {}],
  ]) {
    test(`has a message for every attempt, with no status where there was no answer, ${name}`, async (t) => {
      const { received } = listenToRequests(t)
      const { connection, emulator } = await startConnection(t, { spool })
      for (const fault of [{ status: 503 }, { reset: true }]) emulator.fault(fault)
      await connection.table('CLICKS').appendRowsWithWait(numbered(2))
      assert.deepEqual(fields(await received(3), 'attempt', 'status', 'rows'), [
        [1, 503, 2],
        [2, null, 2],
        [3, 200, 2],
      ])
    })
  }

  test('may be subscribed to at any time, and replays nothing', async (t) => {
    const { connection } = await startConnection(t)
    await connection.table('BEFORE').appendRowWithWait({ id: 0 })
    const first = listenToRequests(t)
    await connection.table('FIRST').appendRowWithWait({ id: 0 })
    assert.deepEqual(fields(await first.received(1), 'table'), [['DB.PUBLIC.FIRST']])
    first.stop()

    await connection.table('BETWEEN').appendRowWithWait({ id: 0 })
    const second = listenToRequests(t)
    await connection.table('SECOND').appendRowWithWait({ id: 0 })
    assert.deepEqual(fields(await second.received(1), 'table'), [['DB.PUBLIC.SECOND']])
  })

  test('covers Named channels and table clients', async (t) => {
    const { received } = listenToRequests(t)
    const { connection } = await startConnection(t)
    const { channel } = await connection.openChannel('ORDERS', { name: 'EU' })
    await channel.appendRowWithWait({ id: 0 }, '0')
    await (await start(t)).channel.appendRowsWithWait(numbered(2))
    assert.deepEqual(fields(await received(2), 'destination', 'table', 'rows', 'status'), [
      ['snowflake', 'DB.PUBLIC.ORDERS', 1, 200],
      ['snowflake', 'DB.PUBLIC.EVENTS', 2, 200],
    ])
  })

  test('covers ClickHouse', async (t) => {
    const { received } = listenToRequests(t)
    const server = await mockClickHouse(t)
    await (await server.open()).appendRowsWithWait(numbered(2))
    const messages = await received(1)
    const bytes = server.inserts()[0].body.length
    assert.deepEqual(fields(messages, 'destination', 'rows', 'bytes', 'status'), [['clickhouse', 2, bytes, 200]])
    assert.match(messages[0].table, /events/)
  })

  test('covers staged files', async (t) => {
    const { received } = listenToRequests(t)
    const channel = await (await startFiles(t)).open()
    channel.appendRows(numbered(2))
    await channel.waitForFlush()
    const messages = await received(1)
    assert.deepEqual(fields(messages, 'destination', 'rows', 'attempt'), [['files', 2, 1]])
    assert.match(messages[0].table, /EVENTS/)
  })
})
