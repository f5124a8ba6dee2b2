// A 200 means that the events are safe. Anything less gets an answer that the libraries retry.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { fanOut, StreamingIngestError } from 'snowfeed'
import { runCli } from '../support/cli.mjs'
import { MISSING_TABLE } from '../support/connections.mjs'
import { captureLogs, incompressible, MIB, outage, range, until, watch } from '../support/setup.mjs'
import { countsOf, Events, forBothHandlers, KEY, startCollector, track } from './support.mjs'

const assertRetryLater = ({ status, headers, body }) =>
  assert.deepEqual([status, headers['retry-after'], body.success], [503, '5', false])

describe('each handler', { concurrency: true }, () => {
  forBothHandlers((start) => {
    test('without a spool, the answer waits for the acknowledgement', async (t) => {
      const { batch, ids, emulator } = await start(t)
      const endOutage = outage(emulator)
      const answering = batch([track('1')])
      const answer = watch(answering)
      await until(() => emulator.requests.filter(({ kind }) => kind === 'append').length >= 2)
      assert.equal(answer.state, 'pending')
      endOutage()
      assert.deepEqual([(await answering).status, ids()], [200, ['1']])
    })

    test('without a spool, a long outage gets a 503, and the event still lands afterwards', async (t) => {
      const { batch, ids, emulator } = await start(t)
      const endOutage = outage(emulator)
      assertRetryLater(await batch([track('1')]))
      endOutage()
      await until(() => ids().length === 1)
    })

    test('with a spool, an outage gets a 200, and the events are on disk by then', async (t) => {
      const { batch, emulator, dir } = await start(t, { tuning: { spool: {} } })
      outage(emulator)
      assert.equal((await batch([track('1'), track('2')])).status, 200)
      const { stdout } = await runCli(['spool', 'export', dir])
      assert.deepEqual(stdout.match(/(?<="ID":")\d/g), ['1', '2'])
    })
  })
})

test('a full spool gets a 503 until Snowflake is back, and nothing that got a 200 is lost', async (t) => {
  const setup = { tuning: { spool: { maxBytes: 4 * MIB } }, options: { writeKeys: { full: KEY } } }
  const { batch, ids, emulator, connection } = await startCollector(t, setup)
  const endOutage = outage(emulator)
  const accepted = []
  let [sent, refused] = [0, 0]
  async function send() {
    const events = range(7).map(() => track(`e${sent++}`, { properties: { pad: incompressible(20_000) } }))
    const answer = await batch(events)
    if (answer.status === 200) accepted.push(...events.map(({ messageId }) => messageId))
    else refused += events.length
    return answer
  }
  let answer
  do answer = await send()
  while (answer.status === 200 && sent < 1000)
  assertRetryLater(answer)
  assert.match(answer.body.error, /is full/)

  endOutage()
  await until(async () => (await send()).status === 200)
  await connection.waitForFlush()
  assert.deepEqual(ids(), accepted.sort())
  assert.deepEqual(countsOf('full'), { accepted: accepted.length, rejected: 0, dropped: 0, retry: refused })
})

test('a full buffer gets a 503 at once', async (t) => {
  const { batch, emulator, connection } = await startCollector(t, { tuning: { maxBufferedBytes: MIB } })
  const endOutage = outage(emulator)
  const large = (id) => [track(id, { properties: { pad: 'x'.repeat(600_000) } })]
  const first = batch(large('1'))
  await until(() => connection.getStats().rowsAppended === 1)
  assertRetryLater(await batch(large('2')))
  endOutage()
  assert.equal((await first).status, 200)
})

test('a missing table gets a 503, and only the log names it', async (t) => {
  const logs = captureLogs(t)
  const { batch, emulator } = await startCollector(t)
  emulator.fault({ ...MISSING_TABLE, times: Infinity })
  const answer = await batch([track('1')])
  assertRetryLater(answer)
  assert.doesNotMatch(answer.body.error, /EVENTS/)
  assert.match(logs.find(({ message }) => /could not store/.test(message)).message, /EVENTS/)
})

test("a failed write gets a 503, and the message of the user's own channel stays out of the log", async (t) => {
  const logs = captureLogs(t)
  const diskFull = new StreamingIngestError('SpoolError', 'The disk is full.', 500, 'Internal Server Error')
  for (const error of [diskFull, new Error('hunter2')]) {
    const channel = { appendRowsWithWait: () => Promise.reject(error) }
    assertRetryLater(await (await startCollector(t, { options: { channel } })).batch([track('1')]))
  }
  assert.match(JSON.stringify(logs), /The disk is full/)
  assert.doesNotMatch(JSON.stringify(logs), /hunter2/)
})

test('when one channel refuses, the failure of an earlier one is not left unhandled', async (t) => {
  const saturated = new StreamingIngestError('ReceiverSaturated', 'Full.', 429, 'Too Many Requests')
  const failing = { appendRowsWithWait: () => Promise.reject(new Error('Later.')) }
  const full = {
    appendRowsWithWait() {
      throw saturated
    },
  }
  const { batch } = await startCollector(t, { options: { channel: ({ ID }) => (ID === '1' ? failing : full) } })
  assertRetryLater(await batch([track('1'), track('2')]))
})

test('a fan-out is a channel too', async (t) => {
  const options = (connection) => ({ channel: fanOut({ a: connection.table(Events), b: connection.table('COPY') }) })
  const { post, emulator } = await startCollector(t, { options, tuning: { emulator: {} } })
  const answer = await post('/v1/track', '{"event":"E","userId":"u","properties":{"n":0.12345678901234567890}}')
  assert.equal(answer.status, 200)
  for (const table of ['EVENTS', 'COPY'])
    assert.match(emulator.rows(table, { raw: true })[0], /0\.12345678901234567890/)
})
