// Unordered channels as a sink's target, against a real broker and a real ClickHouse.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { connect, fanOut } from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { emulate, outage, range, rejection, temporaryDirectory, until } from '../support/setup.mjs'
import { reasonToSkip, startClickHouse } from './clickhouse-server.mjs'
import { numbered, sorted, TABLE, withEachClient } from './kafka-support.mjs'

async function clickHouseTable(t, options) {
  const { url, query } = await startClickHouse(t)
  await query('CREATE TABLE db.events (id UInt32) ENGINE = MergeTree ORDER BY id')
  const channel = await createClickHouseChannel({ url, database: 'db', table: 'events', lingerMs: 10, ...options })
  t.after(() => channel.close({ waitForFlush: false }))
  const ids = async () => (await query('SELECT id FROM db.events ORDER BY id')).map(({ id }) => id)
  return { channel, query, ids }
}

const withBadRows = (count, bad) =>
  numbered(0, count).map((message, id) => (bad.includes(id) ? { value: '{"id":"not a number"}' } : message))

withEachClient('unordered channels', (setUp) => {
  test("the group's offset stays behind a row that is not acknowledged, though later ones are", async (t) => {
    const it = await setUp(t, { tuning: { requestTimeoutMs: 4000 } })
    await it.produce(numbered(0, 3))
    await it.start({ target: it.connection.table(TABLE) })
    await it.committed(3)
    it.emulator.fault({ hang: true })
    await it.produce(numbered(3, 4))
    await until(() => it.metric('messages_total') === 4)
    await until(() => it.emulator.requests.some(({ kind, status }) => kind === 'append' && status === null))
    await it.produce(numbered(4, 8))
    await it.landed(7)
    await until(async () => {
      const [offset] = await it.groupOffsets()
      assert.ok(offset === 3 || it.ids().includes(3), `${offset}`)
      return offset === 8
    })
    assert.deepEqual(sorted(it.ids()), range(8))
  })

  test('a row in the spool does not count until it is acknowledged', async (t) => {
    const it = await setUp(t, { tuning: { spool: { dir: temporaryDirectory(t) } } })
    const end = outage(it.emulator)
    await it.produce(numbered(0, 5))
    await it.start({ target: it.connection.table(TABLE) })
    await until(() => it.connection.getStats().spooledBytes > 0)
    await it.committed(0)
    end()
    await it.committed(5)
    assert.deepEqual(sorted(it.ids()), range(5))
  })

  test("a fan-out's offset waits for its slowest leg, and the user's own channel will do", async (t) => {
    const it = await setUp(t, { tuning: { maxBufferedBytes: 20_000 } })
    const second = await emulate(t)
    const connection = connect({ properties: second.properties })
    t.after(() => connection.close({ waitForFlush: false }))
    const methods = ['appendJsonWithWait', 'appendRowsWithWait', 'initiateFlush', 'waitForCapacity']
    const own = Object.fromEntries(methods.map((name) => [name, (row) => connection.table(TABLE)[name](row)]))
    const end = outage(it.emulator)
    await it.produce(numbered(0, 500))
    const sink = await it.start({ target: fanOut({ slow: it.connection.table(TABLE), own }) })
    await until(() => second.rows(TABLE).length > 0)
    await it.committed(0)
    end()
    await it.committed(500)
    await sink.close()
    await it.produce(numbered(500, 510))
    await it.start({ target: own })
    await it.committed(510)
    assert.deepEqual([sorted(it.ids()), sorted(second.rows(TABLE).map(({ id }) => id))], [range(500), range(510)])
  })

  test('rows that ClickHouse refuses reach onBadMessage, and no other row is sent twice', {
    skip: reasonToSkip(),
  }, async (t) => {
    const [it, { channel, ids }] = await Promise.all([setUp(t), clickHouseTable(t)])
    const [bad, given] = [[3, 4, 77], []]
    await it.produce(withBadRows(100, bad))
    const sink = await it.start({ target: channel, onBadMessage: (error, message) => given.push({ error, message }) })
    // A close does not end before the bad messages have been passed on.
    await until(() => it.metric('messages_total') === 100)
    await sink.close()
    assert.deepEqual(sorted(given.map(({ message }) => message.offset)), bad)
    assert.equal(String(given[0].message.value), '{"id":"not a number"}')
    assert.match(given[0].error.message, /offset \d+ is bad. ClickHouse answered .* does not fit/)
    assert.match(given[0].error.serverMessage, /not a number/)
    assert.deepEqual(
      await ids(),
      range(100).filter((id) => !bad.includes(id)),
    )
    assert.deepEqual(
      [await it.groupOffsets(), it.metric('messages_total'), it.metric('bad_messages_total')],
      [[100], 100, 3],
    )
  })

  test('without onBadMessage, a row that ClickHouse refuses stops the sink at its offset', {
    skip: reasonToSkip(),
  }, async (t) => {
    const [it, { channel }] = await Promise.all([setUp(t), clickHouseTable(t)])
    await it.produce(withBadRows(10, [6]))
    const error = await rejection((await it.start({ target: channel })).done)
    assert.match(error.message, /partition 0, offset 6 is bad/)
    assert.deepEqual(await it.groupOffsets(), [6])
  })

  test('a missing ClickHouse table stops the sink, and makes no message bad', { skip: reasonToSkip() }, async (t) => {
    const [it, { channel }] = await Promise.all([setUp(t), clickHouseTable(t, { table: 'missing' })])
    await it.produce(numbered(0, 1))
    const error = await rejection((await it.start({ target: channel, onBadMessage() {} })).done)
    assert.deepEqual([error.errorCode, it.metric('bad_messages_total')], ['ClickHouseError', 0])
    assert.deepEqual(await it.groupOffsets(), [0])
  })
})
