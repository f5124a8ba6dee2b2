import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { runProgram } from '../support/child.mjs'
import { openInSchema } from '../support/connections.mjs'
import { holdAppends, idsIn, startMock, startWithMock } from '../support/mock.mjs'
import { incompressible, MIB, numbered, padded, range, start, until } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'

// Far longer than any test, so that whatever is sent was not sent by the linger timer.
const NEVER = { lingerMs: 3_600_000 }

const batches = (mock) => mock.requests('append').map(idsIn)

test('an idle channel sends a lone row without lingering', async (t) => {
  const { channel, ids } = await start(t, NEVER)
  for (const id of range(3)) {
    channel.appendRow({ id })
    await until(() => ids().length === id + 1)
  }
  assert.deepEqual(ids(), range(3))
})

test('a burst within one turn is one request, across awaits', async (t) => {
  const { channel, appends } = await start(t, NEVER)
  for (const id of range(1000)) await channel.appendRow(padded(id, 500))
  await channel.appendRowWithWait({ id: 1000 })
  assert.deepEqual(
    appends().map((request) => request.rowCount),
    [1001],
  )
})

test('a window of rows stays one request, though its acknowledgement takes many turns', async (t) => {
  const rows = sized(400, 1000)
  let rowCounts
  // Rows are held back for 50 ms at most, so a round that a busy machine made longer shows nothing.
  await until(async () => {
    const { channel, appends } = await start(t, NEVER)
    const timesMs = []
    const appendAgain = (id) => {
      timesMs.push(performance.now())
      while (performance.now() < timesMs.at(-1) + 0.005);
      return channel.appendRowWithWait(padded(id, 500))
    }
    await Promise.all(range(rows).map((id) => channel.appendRowWithWait(padded(id, 500)).then(() => appendAgain(id))))
    rowCounts = appends().map((request) => request.rowCount)
    return rowCounts.length === 2 || timesMs.at(-1) - timesMs[0] < 45
  })
  assert.deepEqual(rowCounts, [rows, rows])
})

test('rows gather behind a request in flight until it returns', async (t) => {
  const { mock, channel } = await startWithMock(t, {}, NEVER)
  const { held, release } = holdAppends(mock)
  channel.appendRow({ id: 0 })
  await until(() => held.length === 1)
  const gathered = []
  for (const id of [1, 2, 3]) {
    gathered.push(channel.appendRowWithWait({ id }))
    await delay(5)
  }
  release()
  await Promise.all(gathered)
  assert.deepEqual(batches(mock), [[0], [1, 2, 3]])
})

test('rows leave when any request returns, though another is still in flight', async (t) => {
  const { mock, channel } = await startWithMock(t, {}, NEVER)
  const { held } = holdAppends(mock)
  for (const id of [0, 1]) {
    channel.appendRow({ id })
    channel.initiateFlush()
    await until(() => held.length === id + 1)
  }
  channel.appendRow({ id: 2 })
  held[1]()
  await until(() => held.length === 3)
  assert.deepEqual(batches(mock), [[0], [1], [2]])
})

test("a row on an idle table leaves at once, while another table's rows wait behind a request", async (t) => {
  const mock = await startMock(t)
  const { connection } = openInSchema(t, mock.properties, { ...NEVER, compression: 'none' })
  const { held } = holdAppends(mock)
  connection.table('BUSY').appendRow({ id: 0 })
  await until(() => held.length === 1)
  connection.table('BUSY').appendRow({ id: 1, first: true })
  connection.table('IDLE').appendRow({ other: true, id: 2 })
  await until(() => held.length === 2)
  connection.table('BUSY').appendRow({ id: 3, first: false })
  held[0]()
  await until(() => held.length === 3)
  assert.deepEqual(batches(mock), [[0], [2], [1, 3]])
})

test('rows wait behind a request in flight for lingerMs, and no longer', async (t) => {
  const { mock, channel } = await startWithMock(t, {}, { lingerMs: 200 })
  const { held } = holdAppends(mock)
  channel.appendRow({ id: 0 })
  await until(() => held.length === 1)
  const appendedAtMs = performance.now()
  channel.appendRow({ id: 1 })
  await until(() => held.length === 2)
  assert.ok(performance.now() - appendedAtMs >= 190)
  assert.deepEqual(batches(mock), [[0], [1]])
})

for (const owner of ['channel', 'client']) {
  test(`the ${owner}'s initiateFlush cuts lingering short`, async (t) => {
    const context = await startWithMock(t, {}, NEVER)
    const { held } = holdAppends(context.mock)
    context.channel.appendRow({ id: 0 })
    await until(() => held.length === 1)
    context.channel.appendRow({ id: 1 })
    context[owner].initiateFlush()
    await until(() => held.length === 2)
    assert.deepEqual(batches(context.mock), [[0], [1]])
  })
}

for (const [maxInFlightRequests, expected] of [
  [undefined, 8],
  [2, 2],
]) {
  test(`full batches go at once, up to ${expected} in flight`, async (t) => {
    const { mock, channel } = await startWithMock(t, {}, { ...NEVER, maxInFlightRequests })
    const { held, release } = holdAppends(mock)
    for (const id of range(2500)) channel.appendRow(padded(id, 10_000))
    await until(() => held.length >= expected)
    await delay(100)
    assert.equal(held.length, expected)
    release()
    await channel.waitForFlush()
    assert.equal(batches(mock).flat().length, 2500)
  })
}

test('a loop that never lets the event loop turn still sends, and gets its budget back', async (t) => {
  const mock = await startMock(t)
  const options = { properties: mock.properties, compression: 'none', maxBufferedBytes: MIB }
  const { code, stderr } = await runProgram(t, 'busy-loop.mjs', options).exited
  assert.equal(code, 0, stderr)
  assert.deepEqual(
    batches(mock)
      .flat()
      .sort((a, b) => a - b),
    range(10_000),
  )
})

test('no request passes the size limits, however the rows compress', async (t) => {
  const { channel, appends, ids } = await start(t)
  const noisy = range(12).map((id) => ({ id, noise: incompressible(id % 3 ? 700_000 : 3_600_000) }))
  await channel.appendRowsWithWait(noisy)
  await channel.appendRowsWithWait([padded(12, MIB), padded(13, 14.5 * MIB), padded(14, MIB)])
  assert.deepEqual(ids(), range(15))
  for (const { bodyBytes, headers } of appends()) {
    assert.ok(bodyBytes <= 4_000_000)
    assert.ok(Number(headers['x-snowflake-uncompressed-content-length']) <= 15 * MIB)
  }
})

test('after 429s it sends fewer, larger requests, and then recovers', async (t) => {
  const { mock, channel } = await startWithMock(t, {}, { lingerMs: 1 })

  /** Trickles rows at a server that holds its replies, and counts the requests in flight and in all. */
  async function trickle(reply) {
    const before = mock.requests('append').length
    const { held, release } = holdAppends(mock)
    for (const row of numbered(24)) {
      channel.appendRow(row)
      await delay(4)
    }
    const inFlight = held.length
    release(reply?.(inFlight))
    await channel.waitForFlush()
    return { inFlight, requests: mock.requests('append').length - before }
  }

  await until(async () => (await trickle((inFlight) => ({ status: inFlight === 8 ? 429 : 200 }))).inFlight === 8)
  const throttled = await trickle()
  assert.ok(throttled.inFlight < 8 && throttled.requests <= 8, JSON.stringify(throttled))
  await until(async () => (await trickle()).inFlight === 8)
})
