import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import { gunzipSync } from 'node:zlib'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import {
  ascending,
  exception,
  mockClickHouse,
  NO_TIMER,
  STORED,
  startSpooling,
  tokenOf,
} from '../support/clickhouse.mjs'
import { idsIn } from '../support/mock.mjs'
import {
  incompressible,
  listen,
  MIB,
  numbered,
  padded,
  range,
  rejection,
  temporaryDirectory,
  until,
} from '../support/setup.mjs'
import { BOUNDED, deadLetters, ndjson } from '../support/spool.mjs'

const SIDE_BY_SIDE = { concurrency: true, ...BOUNDED }
const refuseRow = (id) => (request) =>
  idsIn(request).includes(id) ? exception(27, 400, 'row-value (at row 1)') : undefined
const tokenAndRows = (request) => `${tokenOf(request)} ${request.body}`

function flushed(channel, rows) {
  const acknowledged = channel.appendRowsWithWait(rows)
  channel.initiateFlush()
  return acknowledged
}

for (const hasSpool of [false, true]) {
  describe(hasSpool ? 'with a spool' : 'without a spool', SIDE_BY_SIDE, () => {
    const spooling = (t) => (hasSpool ? { spool: { dir: temporaryDirectory(t) } } : {})

    test('a trickle of rows makes at most about one insert a second', async (t) => {
      const server = await mockClickHouse(t)
      const channel = await server.open(spooling(t))
      const startMs = performance.now()
      let id = 0
      await until(() => {
        channel.appendRow({ id: id++ })
        return server.inserts().length >= 2
      })
      assert.ok(performance.now() - startMs >= 1900)
      await channel.close()
      assert.deepEqual(server.ids(), range(id))
    })

    test('a flush sends at once, each time, and so does close', async (t) => {
      const server = await mockClickHouse(t)
      const channel = await server.open({ ...NO_TIMER, ...spooling(t) })
      await flushed(channel, [{ id: 0 }])
      channel.appendRow({ id: 1 })
      await channel.waitForFlush()
      await channel.appendAll([{ id: 2 }])
      channel.appendRow({ id: 3 })
      await channel.close()
      assert.deepEqual(server.inserts().map(idsIn), [[0], [1], [2], [3]])
      assert.equal(new Set(server.inserts().map(tokenOf)).size, 4)
    })

    test('a full batch is sent without a flush', async (t) => {
      const server = await mockClickHouse(t)
      const channel = await server.open({ ...NO_TIMER, ...spooling(t) })
      for (const id of range(1000)) channel.appendRow(padded(id, 10_000))
      await until(() => server.inserts().length > 0)
      assert.ok(server.inserts()[0].body.length > 4 * MIB)
    })

    test('a buffer smaller than a batch does not wait for the timer', async (t) => {
      const server = await mockClickHouse(t)
      const channel = await server.open({ ...NO_TIMER, ...spooling(t), maxBufferedBytes: MIB / 4 })
      await channel.appendAll(range(2000).map((id) => padded(id)))
      assert.deepEqual(server.ids(), range(2000))
    })

    test('a retry has the same token and the same rows', async (t) => {
      const replies = [exception(319), { status: 502, body: 'Bad gateway' }]
      const server = await mockClickHouse(t, () => replies.shift())
      await flushed(await server.open(spooling(t)), numbered(5))
      assert.equal(server.inserts().length, 3)
      assert.match(tokenOf(server.inserts()[0]), /^[\da-f-]{36}$/)
      assert.equal(new Set(server.inserts().map(tokenAndRows)).size, 1)
    })

    test('a row that does not fit fails alone, and no token is used for two sets of rows', async (t) => {
      const server = await mockClickHouse(t, refuseRow(13))
      const options = spooling(t)
      const channel = await server.open({ ...NO_TIMER, ...options })
      const { errors } = listen(channel)
      for (const row of numbered(40)) channel.appendRow(row, row.id)
      await channel.close()
      assert.deepEqual(server.ids(), range(40).toSpliced(13, 1))
      assert.deepEqual(
        errors.map(({ appendTokens, rows, error }) => [appendTokens, rows, error.errorCode, error.outcome]),
        [[[13], ['{"id":13}'], 'ClickHouseError', 'not-stored']],
      )
      assert.equal(new Set(server.inserts().map(tokenOf)).size, server.inserts().length)
      if (!hasSpool) return
      assert.equal(deadLetters(options.spool.dir), ndjson([{ id: 13 }]))
      const reason = JSON.parse(readFileSync(join(options.spool.dir, 'dead-letter.reasons.jsonl')))
      assert.deepEqual([reason.rows, reason.serverCode, reason.serverMessage], [1, '27', errors[0].error.serverMessage])
    })
  })
}

test('a spooled batch of many records gives up only its bad rows', BOUNDED, async (t) => {
  const bad = [0, 37, 38, 120, 199]
  const refuse = (request) => bad.map((id) => refuseRow(id)(request)).find(Boolean)
  const [server, dir] = [await mockClickHouse(t, refuse), temporaryDirectory(t)]
  const channel = await server.open({ ...NO_TIMER, spool: { dir } })
  for (const id of range(200)) await channel.appendRowToSpool({ id, pad: incompressible(3000) })
  assert.equal((await rejection(channel.close())).errorCode, 'ClickHouseError')
  assert.deepEqual(idsIn(server.inserts()[0]), range(200))
  const refused = ascending(idsIn({ body: deadLetters(dir) }))
  assert.deepEqual([refused, server.ids()], [bad, range(200).filter((id) => !bad.includes(id))])
})

describe('after a producer is killed', SIDE_BY_SIDE, () => {
  const never = () => new Promise(() => {})

  test('its insert is replayed with the same token and rows, apart from newer rows', async (t) => {
    const server = await mockClickHouse(t, never)
    const options = { ...NO_TIMER, spool: { dir: temporaryDirectory(t) } }
    const producer = await startSpooling(t, { ...server.options, ...options }, 50)
    await until(() => server.inserts().flatMap(idsIn).length === 50)
    await producer.kill()
    const before = server.inserts().map(tokenAndRows)
    server.answer = undefined
    const channel = await server.open({ ...options, maxBufferedBytes: MIB })
    channel.appendRow({ id: 50 })
    await channel.close()
    const after = server.inserts().slice(before.length).map(tokenAndRows)
    for (const insert of before) assert.ok(after.includes(insert), insert)
    assert.deepEqual(server.ids(), range(51))
  })

  test('a batch that was being split splits the same way', async (t) => {
    const server = await mockClickHouse(t, (request) => refuseRow(13)(request) ?? never())
    const options = { ...NO_TIMER, spool: { dir: temporaryDirectory(t) } }
    const producer = await startSpooling(t, { ...server.options, ...options }, 50)
    await until(() => server.inserts().length >= 5)
    await producer.kill()
    const before = server.inserts().map(tokenAndRows)
    server.answer = refuseRow(13)
    assert.equal((await rejection((await server.open(options)).close())).errorCode, 'ClickHouseError')
    const after = server.inserts().slice(before.length).map(tokenAndRows)
    for (const insert of before) assert.ok(after.includes(insert), insert)
    assert.deepEqual(server.ids(), range(50).toSpliced(13, 1))
  })
})

describe('answers', SIDE_BY_SIDE, () => {
  const RETRIED = {
    'a timeout': exception(159),
    'a lack of memory': exception(241),
    'a read-only replica': exception(242),
    'too many parts': exception(252),
    'too many queries': exception(202),
    'a transient exception inside a 200': { body: 'Code: 999. Coordination::Exception: Session expired' },
    'a 200 from something else': { body: '<html>Welcome</html>' },
    "a proxy's 503": { status: 503, body: '' },
    "a proxy's 429": { status: 429, body: '' },
  }
  for (const [name, reply] of Object.entries(RETRIED)) {
    test(`${name} is retried`, async (t) => {
      const replies = [reply]
      const server = await mockClickHouse(t, () => replies.shift())
      await flushed(await server.open(), numbered(2))
      assert.deepEqual([server.inserts().length, server.ids()], [2, [0, 1]])
    })
  }

  const FINAL = {
    'a wrong password': [exception(516, 403), '516', /password/, 'not-stored'],
    'a missing grant': [exception(497), '497', /INSERT grant/, 'not-stored'],
    'a missing table': [exception(60, 404), '60', /`db`.`events` does not exist/, 'not-stored'],
    'an exception in the header of a 200': [{ ...exception(1001, 200), ...STORED }, '1001', /serverMessage/, 'unknown'],
    'an exception in the body of a 200': [{ body: 'Code: 1001. std::exception' }, '1001', /serverMessage/, 'unknown'],
    'a 404 from something else': [{ status: 404, body: 'Not found' }, undefined, /url/, 'not-stored'],
  }
  for (const [name, [reply, serverCode, advice, outcome]] of Object.entries(FINAL)) {
    test(`${name} fails the batch, with no retry or split`, async (t) => {
      const server = await mockClickHouse(t, () => reply)
      const error = await rejection(flushed(await server.open(), numbered(2)))
      assert.deepEqual(
        [error.errorCode, error.serverCode, error.outcome, server.inserts().length],
        ['ClickHouseError', serverCode, outcome, 1],
      )
      assert.match(error.message, advice)
    })
  }

  for (const [name, reply] of Object.entries({
    'a missing table': exception(60, 404),
    "a gateway's plain-text 400": { status: 400, body: 'Bad Request' },
  })) {
    test(`with a spool, rows wait out ${name}`, async (t) => {
      const replies = [reply]
      const server = await mockClickHouse(t, () => replies.shift())
      const dir = temporaryDirectory(t)
      await flushed(await server.open({ spool: { dir } }), numbered(2))
      assert.deepEqual([server.ids(), deadLetters(dir)], [[0, 1], ''])
    })
  }
})

test('names are quoted, and settings and credentials are sent as given', async (t) => {
  const server = await mockClickHouse(t, () => STORED)
  const channel = await server.open({
    database: 'my.db',
    table: 'a`b\\ &é',
    username: 'loader',
    password: 'p&ss word',
    compression: 'gzip',
    settings: { async_insert: true, max_threads: 2, log_comment: 'a&query=b' },
  })
  await flushed(channel, numbered(1))
  const [{ query, headers, body }] = server.inserts()
  const { insert_deduplication_token: _, ...settings } = query
  assert.deepEqual(settings, {
    query: 'INSERT INTO `my.db`.`a\\`b\\\\ &é` FORMAT JSONEachRow',
    async_insert: '1',
    wait_for_async_insert: '1',
    insert_deduplicate: '1',
    date_time_input_format: 'best_effort',
    max_threads: '2',
    log_comment: 'a&query=b',
  })
  assert.deepEqual([headers['x-clickhouse-user'], headers['x-clickhouse-key']], ['loader', 'p&ss word'])
  assert.deepEqual([headers['content-encoding'], String(gunzipSync(body))], ['gzip', '{"id":0}\n'])
})

test('a password alone is that of the default user', async (t) => {
  const server = await mockClickHouse(t)
  await flushed(await server.open({ password: 'secret' }), numbered(1))
  assert.equal(server.inserts()[0].headers['x-clickhouse-user'], 'default')
})

test('bad options are refused by name, without showing a secret', async () => {
  const good = { url: 'http://127.0.0.1:1', database: 'db', table: 'events' }
  for (const bad of [
    { url: '127.0.0.1:1' },
    { url: 'http://me:hunter2@127.0.0.1:1' },
    { url: 'http://127.0.0.1:1/?password=hunter2' },
    { table: '' },
    { database: undefined },
    { password: 'hunter2\n' },
    { password: 2 },
    { settings: { insert_deduplication_token: 'x' } },
    { settings: { wait_for_async_insert: 0 } },
    { settings: { max_threads: {} } },
  ]) {
    const error = await rejection(createClickHouseChannel({ ...good, ...bad }))
    assert.equal(error.errorCode, 'ConfigError', inspect(bad))
    assert.ok(error.message.includes(Object.keys(bad)[0]), error.message)
    assert.doesNotMatch(inspect(error), /hunter2/)
  }
})

test("require('snowfeed') loads neither of the other destinations", () => {
  const program = "require('snowfeed').fanOut.name; console.log(Object.keys(require.cache).join('\\n'))"
  const loaded = execFileSync(process.execPath, ['-e', program], {
    cwd: new URL('../..', import.meta.url),
    encoding: 'utf8',
  })
  assert.match(loaded, /index\.js$/m)
  assert.doesNotMatch(loaded, /(clickhouse|files)\.js$/m)
})
