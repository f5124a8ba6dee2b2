import assert from 'node:assert/strict'
import { getEventListeners } from 'node:events'
import { describe, test } from 'node:test'
import {
  BOUNDED,
  MISSING_TABLE,
  startConnection,
  startMockedConnection,
  tableNames,
  tableOf,
} from '../support/connections.mjs'
import { numbered, outage, range, rejection, thrown, until, watch } from '../support/setup.mjs'

const NAMES = tableNames(5)
const CLOSED = { errorCode: 'ClosedClientError' }
const onTable = (name, fault) => ({ when: (request) => tableOf(request) === name, times: Infinity, ...fault })

function appendToAll(connection, rows) {
  for (const name of NAMES) connection.table(name).appendRows(rows)
}

describe('a flush of a connection', BOUNDED, () => {
  test('waits for the rows of every table', async (t) => {
    const { connection, ids } = await startConnection(t, { emulator: { latencyMs: 20 } })
    appendToAll(connection, numbered(10))
    await connection.waitForFlush()
    assert.deepEqual(NAMES.map(ids), Array(5).fill(range(10)))
    const { rowsAppended, rowsAcknowledged, bufferedBytes } = connection.getStats()
    assert.deepEqual([rowsAppended, rowsAcknowledged, bufferedBytes], [50, 50, 0])
  })

  test('can be started without waiting, for every table', async (t) => {
    const { connection, mock, service } = await startMockedConnection(t, { lingerMs: 3_600_000 })
    service.answer = () => new Promise(() => {})
    appendToAll(connection, [{ id: 0 }])
    await until(() => mock.requests('append').length === 5)
    // Behind an unanswered request, only a flush sends a partial batch.
    appendToAll(connection, [{ id: 1 }])
    connection.initiateFlush()
    await until(() => mock.requests('append').length === 10)
    assert.deepEqual(mock.requests('append').slice(5).map(tableOf).sort(), NAMES)
  })

  test("times out on one stuck table, which does not hold up another table's own flush", async (t) => {
    const { connection, emulator, ids } = await startConnection(t)
    const end = emulator.fault(onTable('T0', { status: 503 }))
    appendToAll(connection, [{ id: 0 }])
    await connection.table('T1').waitForFlush()
    await assert.rejects(connection.waitForFlush(100), { errorCode: 'ClientWaitForFlushTimeout' })
    end()
    await connection.waitForFlush()
    assert.deepEqual(NAMES.map(ids), Array(5).fill([0]))
  })

  test("rejects once with a table's unreported failure, which another table's flush does not see", async (t) => {
    const { connection, emulator, ids } = await startConnection(t)
    emulator.fault(onTable('T0', MISSING_TABLE))
    appendToAll(connection, [{ id: 0 }])
    await until(() => connection.getStats().rowsFailed === 1)
    await connection.table('T1').waitForFlush()
    await assert.rejects(connection.waitForFlush(), { errorCode: 'SfApiNotFoundError', message: /T0/ })
    await connection.waitForFlush()
    assert.deepEqual(NAMES.map(ids), [[], [0], [0], [0], [0]])
  })
})

describe('closing a connection', BOUNDED, () => {
  test('delivers the rows of every table, even before the first sign-in', async (t) => {
    const { connection, ids } = await startConnection(t)
    appendToAll(connection, numbered(10))
    await connection.close()
    assert.deepEqual(NAMES.map(ids), Array(5).fill(range(10)))
    assert.equal(connection.getStats().rowsAcknowledged, 50)
  })

  test('refuses every further call at once, and may be repeated', async (t) => {
    const { connection, ids } = await startConnection(t)
    const channel = connection.table('EVENTS')
    channel.appendRow({ id: 0 })
    const closing = connection.close()
    assert.deepEqual([connection.isClosed, channel.isClosed], [true, true])
    assert.match(thrown(() => channel.appendRow({ id: 1 })).errorCode, /^Closed/)
    for (const name of ['EVENTS', 'OTHER']) assert.throws(() => connection.table(name), CLOSED)
    await connection.close()
    assert.deepEqual(ids('EVENTS'), [0])
    await closing
    await assert.rejects(connection.openChannel('EVENTS', { name: 'EU' }), CLOSED)
    await assert.rejects(connection.ready(), CLOSED)
    await assert.rejects(connection.waitForFlush(), CLOSED)
  })

  test("rejects with one table's unreported failure, but only after the others have landed", async (t) => {
    const { connection, emulator, ids } = await startConnection(t)
    emulator.fault(onTable('T0', MISSING_TABLE))
    emulator.fault(onTable('T4', { status: 503, times: 2 }))
    appendToAll(connection, [{ id: 0 }])
    await assert.rejects(connection.close(), { errorCode: 'SfApiNotFoundError' })
    assert.deepEqual(NAMES.map(ids), [[], [0], [0], [0], [0]])
  })

  test('that times out settles every append of every table', async (t) => {
    const { connection, emulator } = await startConnection(t)
    outage(emulator)
    const appends = NAMES.map((name) => watch(connection.table(name).appendRowWithWait({ id: 0 })))
    await assert.rejects(connection.close({ timeoutMs: 100 }), { errorCode: 'ClientWaitForFlushTimeout' })
    assert.deepEqual(
      appends.map(({ error }) => error?.errorCode),
      Array(5).fill('ClosedClientError'),
    )
  })

  test('without a flush leaves the rows of every table in the spool', async (t) => {
    const { connection, emulator, dir } = await startConnection(t, { spool: {} })
    outage(emulator)
    const appends = NAMES.map((name) => rejection(connection.table(name).appendRowWithWait({ id: 0 })))
    await connection.close({ waitForFlush: false })
    for (const error of await Promise.all(appends)) assert.equal(error.outcome, 'spooled')

    const next = await startConnection(t, { spool: { dir } })
    await next.connection.close()
    assert.deepEqual(NAMES.map(next.ids), Array(5).fill([0]))
  })

  test('by asyncDispose flushes, and releases every socket', async (t) => {
    const { connection, mock, ids } = await startMockedConnection(t)
    appendToAll(connection, [{ id: 0 }])
    await connection[Symbol.asyncDispose]()
    assert.deepEqual([connection.isClosed, NAMES.map(ids)], [true, Array(5).fill([0])])
    await until(async () => (await mock.openConnections()) === 0)
  })
})

test('a flush of many tables puts one listener on its signal, and an abort ends it', async (t) => {
  const { connection, emulator } = await startConnection(t)
  outage(emulator)
  for (let index = 0; index < 20; index++) connection.table(`T${index}`).appendRow({ id: 0 })
  const controller = new AbortController()
  const flush = connection.waitForFlush({ signal: controller.signal })
  await until(() => emulator.requests.some(({ kind }) => kind === 'append'))
  assert.equal(getEventListeners(controller.signal, 'abort').length, 1)
  controller.abort()
  await assert.rejects(flush, { name: 'AbortError' })
  assert.equal(getEventListeners(controller.signal, 'abort').length, 0)
})
