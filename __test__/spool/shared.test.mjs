import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { captureLogs, connect, numbered, range, rejection, until } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BOUNDED, FLUSH_MS, segmentsIn, unpackFixture } from '../support/spool.mjs'

const SIDE_BY_SIDE = { ...BOUNDED, concurrency: true }
const CLOSING = { timeoutMs: FLUSH_MS }

/** Options for a writer that is in an outage of its own, so that no late request of it can pass for another's. */
function cutOff(emulator) {
  emulator.fault({ status: 503, when: ({ headers }) => headers['user-agent'].includes('cut-off'), times: Infinity })
  return { properties: { ...emulator.properties, application: 'cut-off' } }
}

/** A worker that holds rows in its spool, by table, and cannot send them. */
async function startStuckWorker({ emulator, startWorker }, rowsByTable) {
  const worker = await startWorker(cutOff(emulator))
  for (const [table, rows] of Object.entries(rowsByTable)) await worker.ask('spool', table, rows)
  return worker
}

describe("a dead worker's rows", SIDE_BY_SIDE, () => {
  test('are sent unasked by a connection that starts later, to tables that it never opened', async (t) => {
    const shared = await startSharedSpool(t)
    const { emulator, dir, open, ids } = shared
    const worker = await startStuckWorker(shared, { CLICKS: numbered(5), 'OTHER.RAW."odd.name"': numbered(3) })
    await worker.kill()
    const connection = open()
    await until(() => ids('DB.PUBLIC.CLICKS').length === 5 && ids('OTHER.RAW."odd.name"').length === 3)
    await connection.close(CLOSING)
    assert.deepEqual([ids('CLICKS'), ids('"odd.name"'), segmentsIn(dir)], [range(5), range(3), []])
    assert.deepEqual(
      readdirSync(dir).filter((name) => name.endsWith('.lock')),
      [],
    )
    // The dead worker may have sent them too, and the request has to say so.
    const accepted = emulator.requests.filter(({ kind, status }) => kind === 'append' && status === 200)
    assert.ok(accepted.every(({ query }) => Number(query.retryCount) > 0))
  })

  test('are left alone while it lives, and sent unasked by a running connection once it dies', async (t) => {
    const shared = await startSharedSpool(t)
    const worker = await startStuckWorker(shared, { CLICKS: numbered(5) })
    const connection = shared.open()
    await connection.table('CLICKS').appendRowWithWait({ id: 5 })
    await connection.waitForFlush(FLUSH_MS)
    assert.deepEqual(shared.ids('CLICKS'), [5])
    await worker.kill()
    await until(() => shared.ids('CLICKS').length >= 6)
    await connection.close(CLOSING)
    assert.deepEqual(shared.ids('CLICKS'), range(6))
  })

  for (const method of ['waitForFlush', 'close']) {
    test(`are covered by a ${method} that follows its death at once`, async (t) => {
      const shared = await startSharedSpool(t)
      const worker = await startStuckWorker(shared, { CLICKS: numbered(5) })
      const connection = shared.open()
      await connection.waitForFlush(FLUSH_MS)
      await worker.kill()
      await connection[method](CLOSING)
      assert.deepEqual(shared.ids('CLICKS'), range(5))
    })
  }

  test('are sent once, though two connections come back after four workers died', async (t) => {
    const shared = await startSharedSpool(t)
    const shareOf = (index) => ({ CLICKS: numbered(40).filter(({ id }) => id % 4 === index) })
    const workers = await Promise.all(range(4).map((index) => startStuckWorker(shared, shareOf(index))))
    await Promise.all(workers.map((worker) => worker.kill()))
    const survivors = await Promise.all(range(2).map(() => shared.startWorker()))
    await Promise.all(survivors.map((worker) => worker.ask('close', CLOSING)))
    assert.deepEqual([shared.ids('CLICKS'), segmentsIn(shared.dir)], [range(40), []])
  })

  test('outlive a connection that adopted them and could not send them', async (t) => {
    const shared = await startSharedSpool(t)
    await (await startStuckWorker(shared, { CLICKS: numbered(5) })).kill()
    const error = await rejection(shared.open(cutOff(shared.emulator)).close({ timeoutMs: 500 }))
    assert.deepEqual([error.errorCode, error.outcome], ['ClientWaitForFlushTimeout', 'spooled'])
    await shared.open().close(CLOSING)
    assert.deepEqual(shared.ids('CLICKS'), range(5))
  })

  test('make a table client of another table refuse the directory, and stay', async (t) => {
    const shared = await startSharedSpool(t)
    await (await startStuckWorker(shared, { CLICKS: numbered(5) })).kill()
    const error = await rejection(connect(t, shared.emulator.properties, { spool: { dir: shared.dir } }))
    assert.equal(error.errorCode, 'SpoolError')
    assert.match(error.message, /CLICKS/)
    await shared.open().close(CLOSING)
    assert.deepEqual([shared.ids('CLICKS'), shared.ids('EVENTS')], [range(5), []])
  })
})

test('rows for another host are left as they are and logged once, and their own host gets them', BOUNDED, async (t) => {
  const shared = await startSharedSpool(t)
  const { emulator, dir, open, ids } = shared
  const url = emulator.url.replace('127.0.0.1', 'localhost')
  await (await startStuckWorker(shared, { CLICKS: numbered(5) })).kill()
  const contents = (names) => names.map((name) => readFileSync(join(dir, name)))
  const names = segmentsIn(dir)
  const before = contents(names)

  const logs = captureLogs(t)
  emulator.fault({
    on: 'hostname',
    body: 'localhost',
    times: Infinity,
    when: ({ headers }) => headers.host.startsWith('localhost'),
  })
  const stranger = open({ properties: { ...emulator.properties, url } })
  await stranger.table('ORDERS').appendRowWithWait({ id: 0 })
  for (const _ of range(3)) await stranger.waitForFlush(FLUSH_MS)
  const warnings = () =>
    logs.filter(({ level, message }) => ['warn', 'error'].includes(level) && message.includes('127.0.0.1'))
  await until(() => warnings().length > 0)
  assert.deepEqual([ids('CLICKS'), contents(names)], [[], before])

  // The stranger is still open, so this shows that it holds no claim on those rows.
  await open().close(CLOSING)
  await stranger.close(CLOSING)
  assert.deepEqual([ids('CLICKS'), ids('ORDERS'), warnings().length], [range(5), [0], 1])
})

describe('a spool of format 1', SIDE_BY_SIDE, () => {
  test('is sent once by one of two connections, and then deleted', async (t) => {
    const { dir, open, ids } = await startSharedSpool(t)
    unpackFixture('spool-1.json', dir)
    await Promise.all([open(), open()].map((connection) => connection.close(CLOSING)))
    await open().close(CLOSING)
    assert.deepEqual(
      [ids('DB.PUBLIC.EVENTS'), readdirSync(dir).filter((name) => name.startsWith('spool.db'))],
      [range(3), []],
    )
  })

  test('is left to the table client that owns it, until that one closes', async (t) => {
    const { emulator, dir, open, ids } = await startSharedSpool(t)
    unpackFixture('spool-1.json', dir)
    const client = await connect(t, cutOff(emulator).properties, { spool: { dir } })
    const connection = open()
    await connection.waitForFlush(FLUSH_MS)
    assert.deepEqual(ids('EVENTS'), [])
    await client.close({ waitForFlush: false })
    await connection.waitForFlush(FLUSH_MS)
    assert.deepEqual(ids('EVENTS'), range(3))
  })

  test("that is ClickHouse's is not sent to Snowflake, and stays", async (t) => {
    const { emulator, dir, open } = await startSharedSpool(t)
    unpackFixture('spool-1-clickhouse.json', dir)
    const before = readFileSync(join(dir, 'spool.db'))
    await open().close(CLOSING)
    assert.deepEqual(
      emulator.requests.filter(({ kind }) => kind === 'append'),
      [],
    )
    assert.ok(readFileSync(join(dir, 'spool.db')).equals(before))
  })
})
