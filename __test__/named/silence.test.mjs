// A channel says nothing of a slow commit for two minutes, so these tests run side by side, on a fast clock.
// `tests/simulation` covers the longer waits that follow.
import '../support/fast-monotonic-clock.mjs'
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { commit, evicted, NAME, offsetOf, startNamed } from '../support/named.mjs'
import { captureLogs, range } from '../support/setup.mjs'

const SDK_PATIENCE_MS = 120_000
const rowsSent = (appends) => appends().map(({ rowCount }) => rowCount)

describe('a Named channel that hears of no commit', { concurrency: true, timeout: 200_000 }, () => {
  test('only polls, while commits take 60 s', async (t) => {
    const { channel, ids, appends, requests } = await startNamed(t, { emulator: { commitDelayMs: 60_000 } })
    await Promise.all(range(100).map((id) => commit(channel, id)))
    assert.deepEqual([ids(), rowsSent(appends), requests('open').length], [range(100), [100], 1])
  })

  test('goes on waiting, when after two minutes Snowflake says that it still holds the rows', async (t) => {
    const logs = captureLogs(t)
    const { channel, ids, appends, requests } = await startNamed(t, { emulator: { commitDelayMs: 124_000 } })
    await commit(channel, 0)
    assert.deepEqual(
      [ids(), rowsSent(appends), requests('open').map(({ status }) => status)],
      [[0], [1, 0], [200, 409]],
    )
    assert.ok(logs.some(({ level, message }) => level === 'warn' && /committed nothing for minutes/.test(message)))
    await channel.appendRow({ id: 1 }, offsetOf(1))
    await channel.waitForFlush()
  })

  test('reopens and replays after two minutes, when the rows were silently discarded', async (t) => {
    const { emulator, channel, ids, appends, requests } = await startNamed(t)
    await commit(channel, 0)
    emulator.fault({ loseUncommitted: true, stage: 'after' })
    await commit(channel, 1)
    assert.deepEqual([ids(), requests('open').length], [[0, 1], 2])
    assert.ok(requests('open')[1].receivedAtMs - appends()[1].receivedAtMs >= SDK_PATIENCE_MS)
  })

  test('does not take the channel back from a silent rival', async (t) => {
    const { failed, other, ids } = await evicted(t)
    await failed
    await commit(other, 2)
    assert.deepEqual(ids(), [0, 2])
  })

  test('nor when Snowflake takes no empty append', async (t) => {
    const { emulator, failed, other, ids } = await evicted(t)
    emulator.fault({ status: 400, times: Infinity, when: ({ rowCount }) => rowCount === 0 })
    await failed
    await commit(other, 2)
    assert.deepEqual(ids(), [0, 2])
  })

  test('lets a recovery wait for rows that Snowflake still holds', async (t) => {
    const { emulator, channel, ids, appends } = await startNamed(t, { emulator: { commitDelayMs: 20_000 } })
    const committed = commit(channel, 0)
    await channel.waitForFlush()
    const unhealthy = { channel_name: NAME, channel_status_code: 'STALE_PIPE_CACHE' }
    emulator.fault({ on: 'status', body: { channel_statuses: { [NAME]: unhealthy } } })
    await committed
    assert.deepEqual([ids(), rowsSent(appends)], [[0], [1]])
  })
})
