import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { BOUNDED, startMockedConnection, tableNames, tableOf } from '../support/connections.mjs'
import { captureLogs, fill, MIB, padded, range, rejection, until } from '../support/setup.mjs'

const NAMES = tableNames(200)
const UNAVAILABLE = { status: 503 }
const appendToAll = (connection, id) => NAMES.map((name) => connection.table(name).appendRowWithWait({ id }))

describe('200 tables on one connection', { timeout: 300_000 }, () => {
  async function peakSockets(t, maxInFlightRequests, limit) {
    const { connection, mock, service, ids } = await startMockedConnection(t, { maxInFlightRequests })
    // No append is answered until most of the pool is busy, which shows that the tables do send side by side.
    const isBusy = until(() => mock.requests('append').length >= 0.75 * limit)
    service.answer = () => isBusy
    for (const id of range(3)) await Promise.all(appendToAll(connection, id))
    assert.deepEqual(NAMES.map(ids), Array(200).fill(range(3)))
    assert.deepEqual([mock.requests('hostname').length, mock.requests('token').length], [1, 1])
    return mock.peakConnections()
  }

  for (const [maxInFlightRequests, limit] of [
    [undefined, 32],
    [4, 4],
  ]) {
    test(`use one sign-in and at most ${limit} sockets`, BOUNDED, async (t) => {
      // On a busy machine a request can start just before hyper has put the last one's socket back, and open a spare.
      const peaks = []
      do peaks.push(await peakSockets(t, maxInFlightRequests, limit))
      while (peaks.at(-1) > limit && peaks.length < 4)
      assert.ok(peaks.at(-1) <= limit, `${peaks} sockets`)
    })
  }

  test('share one new sign-in when their token expires', BOUNDED, async (t) => {
    const { connection, mock } = await startMockedConnection(t)
    await connection.table('T0').appendRowWithWait({ id: 0 })
    const expired = mock.requests('append')[0].bearer
    mock.script.append = ({ bearer }) => (bearer === expired ? { status: 401, body: { code: '390303' } } : undefined)
    await Promise.all(appendToAll(connection, 1))
    assert.equal(mock.requests('token').length, 2)
  })

  test('share one memory budget', BOUNDED, async (t) => {
    const { connection, service } = await startMockedConnection(t, { maxBufferedBytes: 4 * MIB })
    service.answer = () => UNAVAILABLE
    const rows = NAMES.reduce((sum, name) => sum + fill(connection.table(name)), 0)
    const bytes = rows * JSON.stringify(padded(0)).length
    assert.ok(bytes > 2 * MIB && bytes <= 4 * MIB, `${bytes} bytes`)
  })

  async function rideOutOutage(t, records, spool) {
    const { connection, mock, service, ids } = await startMockedConnection(t, { spool, clientName: t.name })
    await Promise.all(appendToAll(connection, 0))
    // Each table's first status is asked for in the background, and is no part of the outage.
    await until(() => mock.requests('status').length >= NAMES.length)
    const [recordsBefore, requestsBefore] = [records.length, mock.requests().length]

    service.answer = () => UNAVAILABLE
    const [appends, startMs] = [[], performance.now()]
    // The delays are the outage, and the rows that keep coming during it. A busy machine must not lengthen it.
    for (let id = 1; id <= 10; id++) {
      appends.push(...appendToAll(connection, id))
      await delay(Math.max(0, startMs + id * 1000 - performance.now()))
    }
    const requests = mock.requests().length - requestsBefore
    service.answer = undefined

    await Promise.all(appends)
    // A record that names no client counts against both tests.
    const logs = records.slice(recordsBefore).filter(({ fields }) => (fields.client ?? t.name) === t.name)
    t.diagnostic(`${requests} requests and ${logs.length} log records`)
    assert.deepEqual(NAMES.map(ids), Array(200).fill(range(11)))
    assert.ok(requests <= 100, `${requests} requests`)
    assert.ok(logs.length >= 1 && logs.length <= 10, logs.map(({ message }) => message).join('\n'))
  }

  test('make few requests and log records in a 10 s outage, and lose no row', {
    ...BOUNDED,
    concurrency: true,
  }, async (t) => {
    const records = captureLogs(t)
    await Promise.all([
      t.test('without a spool', (each) => rideOutOutage(each, records)),
      t.test('with a spool', (each) => rideOutOutage(each, records, {})),
    ])
  })

  // Were each table to wait for a probe of its own before it gave up, this would take about a minute.
  test('all fail at retryTimeoutMs in an outage, and recover after it', { timeout: 30_000 }, async (t) => {
    const { connection, mock, service, ids } = await startMockedConnection(t, { retryTimeoutMs: 2000 })
    await connection.ready()
    service.answer = () => UNAVAILABLE
    const errors = await Promise.all(appendToAll(connection, 0).map(rejection))
    assert.deepEqual(new Set(errors.map((error) => error.errorCode)), new Set(['HttpRetriesExhaustedError']))

    const tried = new Set(mock.requests('append').map(tableOf))
    const neverSent = errors.filter((_, index) => !tried.has(NAMES[index]))
    assert.deepEqual(new Set(neverSent.map((error) => error.outcome)), new Set(['not-stored']))
    assert.equal(connection.getStats().bufferedBytes, 0)

    service.answer = undefined
    const lands = () => connection.table('OTHER').appendRowWithWait({ id: 0 })
    await until(() =>
      lands().then(
        () => true,
        () => false,
      ),
    )
    await Promise.all(appendToAll(connection, 1))
    assert.deepEqual(NAMES.map(ids), Array(200).fill([1]))
  })
})
