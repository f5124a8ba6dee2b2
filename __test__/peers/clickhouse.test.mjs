import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { test } from 'node:test'
import { fanOut } from 'snowfeed'
import { runScript } from '../support/child.mjs'
import { NO_TIMER, openClickHouse, startSpooling } from '../support/clickhouse.mjs'
import { listen, numbered, outage, range, rejection, start, temporaryDirectory, until } from '../support/setup.mjs'
import { reasonToSkip, startClickHouse } from './clickhouse-server.mjs'

const PEER = { skip: reasonToSkip(), timeout: 120_000 }

async function createTable({ query }, table, columns = '', partition = 'tuple()') {
  await query(`CREATE TABLE db.${table} (id UInt32, ${columns}) ENGINE = MergeTree ORDER BY id
    PARTITION BY ${partition} SETTINGS non_replicated_deduplication_window = 1000`)
  return async () => (await query(`SELECT id FROM db.${table} ORDER BY id`)).map(({ id }) => id)
}

/** Passes inserts on. While `losesReplies` is set, the producer never learns that ClickHouse stored them. */
async function startRelay(t, target) {
  const relay = { losesReplies: false, lost: 0 }
  const server = createServer(async (request, response) => {
    try {
      const headers = { 'content-encoding': request.headers['content-encoding'] }
      const reply = await fetch(target + request.url, { method: 'POST', headers, body: await buffer(request) })
      const text = await reply.text()
      if (!relay.losesReplies) return response.writeHead(reply.status).end(text)
      relay.lost++
    } catch {
      // ClickHouse is down, and the producer sees the same.
    }
    response.destroy()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return Object.assign(relay, { url: `http://127.0.0.1:${server.address().port}` })
}

/** Gives the outcome of an append that is sent at once. */
async function insert(t, options, rows) {
  const channel = await openClickHouse(t, options)
  const acknowledged = channel.appendRowsWithWait(rows)
  channel.initiateFlush()
  return acknowledged
}

test("ClickHouse's answers are understood", PEER, async (t) => {
  const server = await startClickHouse(t)
  const { url, query } = server

  const MISFITS = [
    ['v UInt8', 1, 'text'],
    ['v DateTime64(3)', new Date(), 'yesterday'],
    ['v UUID', '00000000-0000-0000-0000-000000000001', 'x'],
    ["v Enum8('a' = 1)", 'a', 'b'],
    ['v Array(UInt8)', [1], 1],
    ['v UInt8, CONSTRAINT positive CHECK v > 0', 1, 0],
    ['v UInt8, m UInt8 MATERIALIZED intDiv(1, v)', 1, 0],
    ['v String, m Bool MATERIALIZED toBool(v)', 'true', 'x'],
    ['v String, m IPv4 MATERIALIZED toIPv4(v)', '127.0.0.1', 'x'],
  ]
  for (const [index, [columns, good, bad]] of MISFITS.entries()) {
    await t.test(`a bad row fails alone: ${columns}`, async (t) => {
      const table = `misfit_${index}`
      const ids = await createTable(server, table, columns)
      const channel = await openClickHouse(t, { url, table, ...NO_TIMER })
      const { errors } = listen(channel)
      for (const id of range(20)) channel.appendRow({ id, v: id === 13 ? bad : good }, id)
      await channel.close()
      assert.deepEqual(await ids(), range(20).toSpliced(13, 1))
      assert.deepEqual(
        errors.map(({ appendTokens, error }) => [appendTokens, error.outcome]),
        [[[13], 'not-stored']],
      )
    })
  }

  await t.test('each compression is read, and equal batches are not taken for retries', async (t) => {
    const ids = await createTable(server, 'plain')
    for (const compression of ['zstd', 'zstd', 'gzip', 'none'])
      await insert(t, { url, table: 'plain', compression }, [{ id: 1 }])
    assert.deepEqual(await ids(), [1, 1, 1, 1])
  })

  await t.test('an awkward table name is quoted', async (t) => {
    const ids = await createTable(server, '"a`b\\\\ .é"')
    await insert(t, { url, table: 'a`b\\ .é' }, numbered(2))
    assert.deepEqual(await ids(), [0, 1])
  })

  await t.test('a batch over too many partitions lands in parts', async (t) => {
    const ids = await createTable(server, 'spread', '', 'id')
    await insert(t, { url, table: 'spread', settings: { max_partitions_per_insert_block: 4 } }, numbered(10))
    assert.deepEqual(await ids(), range(10))
  })

  await t.test('a failing materialized view does not double the rows of its table', async (t) => {
    const ids = await createTable(server, 'viewed', 'v String')
    await query('CREATE MATERIALIZED VIEW db.numbers ENGINE = Memory AS SELECT toUInt8(v) AS n FROM db.viewed')
    const error = await rejection(
      insert(t, { url, table: 'viewed' }, [
        { id: 0, v: '1' },
        { id: 1, v: 'x' },
      ]),
    )
    assert.match(error.message, /materialized view/)
    assert.equal(error.outcome, 'unknown')
    const stored = await ids()
    assert.equal(new Set(stored).size, stored.length)
  })

  await t.test('a mistake in the options is not blamed on the rows', async (t) => {
    await createTable(server, 'events')
    for (const [options, advice] of [
      [{ table: 'missing' }, /does not exist/],
      [{ database: 'missing' }, /does not exist/],
      [{ username: 'nobody', password: 'wrong' }, /password/],
      [{ settings: { max_threads: 'many' } }, /Check settings/],
      [{ settings: { async_insert: 'perhaps' } }, /Check settings/],
    ]) {
      const error = await rejection(insert(t, { url, ...options }, numbered(2)))
      assert.match(error.message, advice, error.serverMessage)
    }
  })
})

async function startBoth(t) {
  const server = await startClickHouse(t)
  const ids = await createTable(server, 'events')
  const relay = await startRelay(t, server.url)
  const snowflake = await start(t)
  const both = fanOut({
    snowflake: snowflake.channel,
    clickhouse: await openClickHouse(t, { url: relay.url, lingerMs: 20 }),
  })
  let count = 0
  /** Appends a trickle of rows until the condition holds. */
  const streamUntil = (condition) =>
    until(() => {
      both.appendRow({ id: count++ })
      return condition()
    })
  return { server, ids, relay, snowflake, both, streamUntil, count: () => count }
}

test(
  'with ClickHouse killed mid-stream, Snowflake goes on, and ClickHouse ends with each row once',
  PEER,
  async (t) => {
    const { server, ids, relay, snowflake, both, streamUntil, count } = await startBoth(t)
    await streamUntil(async () => (await ids()).length > 20)
    relay.losesReplies = true
    await streamUntil(() => relay.lost >= 2)
    await server.kill()
    relay.losesReplies = false
    const target = count() + 200
    await streamUntil(() => snowflake.ids().length >= target)
    await server.start()
    await streamUntil(() => count() >= target + 100)
    await both.close()
    assert.deepEqual(await ids(), range(count()))
    assert.deepEqual(snowflake.ids(), range(count()))
  },
)

test('with Snowflake down mid-stream, ClickHouse goes on, and Snowflake ends with each row', PEER, async (t) => {
  const { ids, snowflake, both, streamUntil, count } = await startBoth(t)
  await streamUntil(() => snowflake.ids().length > 20)
  snowflake.emulator.fault({ reset: true, stage: 'after' })
  const end = outage(snowflake.emulator)
  const target = count() + 100
  await streamUntil(async () => (await ids()).length >= target)
  assert.ok(snowflake.ids().length < target)
  end()
  await both.close()
  assert.deepEqual(await ids(), range(count()))
  assert.deepEqual([...new Set(snowflake.ids())], range(count()))
})

test('a producer killed before it hears of its stored rows lands each once from its spool', PEER, async (t) => {
  const server = await startClickHouse(t)
  const ids = await createTable(server, 'events')
  const relay = Object.assign(await startRelay(t, server.url), { losesReplies: true })
  const options = { url: relay.url, lingerMs: 5, spool: { dir: temporaryDirectory(t) } }
  const producer = await startSpooling(t, options, 2000)
  await until(() => relay.lost > 0)
  await producer.kill()
  assert.ok((await ids()).length > 0)
  await (await openClickHouse(t, { ...options, url: server.url })).close()
  assert.deepEqual(await ids(), range(2000))
})

test('the dual-write example fills both stores', PEER, async (t) => {
  const { url, query } = await startClickHouse(t)
  const example = new URL('../../examples/dual-write/', import.meta.url)
  await query(await readFile(new URL('table.sql', example), 'utf8'))
  const env = { CLICKHOUSE_URL: url, SNOWFLAKE_PROFILE: '' }
  const { code, stdout, stderr } = await runScript(t, new URL('main.mjs', example), { env }).exited
  assert.equal(code, 0, stderr)
  const [{ rows, hot }] = await query(
    'SELECT count() AS rows, countIf(TEMPERATURE > 80) AS hot FROM default.SENSOR_READINGS',
  )
  assert.equal(Number(rows), 10_000)
  assert.match(stdout, new RegExp(`10000 readings are in ClickHouse, and the ${hot} hot ones`))
  assert.match(stdout, new RegExp(`emulator holds ${hot} rows`))
})
