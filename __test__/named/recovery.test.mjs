import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { commit, committed, holdCommits, offsetOf, open, SIDE_BY_SIDE, send, startNamed } from '../support/named.mjs'
import { range, rejection, TARGET, until } from '../support/setup.mjs'

describe('a Named channel recovers', SIDE_BY_SIDE, () => {
  test('from a failover to a new host', async (t) => {
    const { emulator, client, requests } = await startNamed(t)
    const channels = await Promise.all(['A', 'B', 'C'].map((name) => open(client, name)))
    const append = (from, to) =>
      channels.flatMap((channel) =>
        range(to)
          .slice(from)
          .map((id) => channel.appendRowWithWait({ id, by: channel.channelName }, offsetOf(id))),
      )
    await Promise.all(append(0, 100))
    const release = holdCommits(emulator, Infinity)
    const held = append(100, 200)
    await Promise.all(channels.map((channel) => channel.waitForFlush()))
    release()
    emulator.fault({ failoverMs: 1000 })
    const during = append(200, 250)
    await until(() => emulator.requests.some(({ status }) => status === 410))
    await Promise.all([...held, ...during, ...append(250, 300)])

    const rows = emulator.rows(TARGET.tableName)
    for (const { channelName } of channels) {
      assert.deepEqual(
        rows.filter(({ by }) => by === channelName).map(({ id }) => id),
        range(300),
      )
    }
    assert.notEqual(requests('append').at(-1).headers.host, requests('append')[0].headers.host)
  })

  test('with one handshake for all the channels of a client', async (t) => {
    const { emulator, client, ids, requests } = await startNamed(t)
    const channels = await Promise.all(range(10).map((id) => open(client, `CHANNEL_${id}`)))
    const { authorization } = requests('open').at(-1).headers
    const when = ({ headers }) => headers.authorization === authorization
    emulator.fault({ status: 410, delayMs: 200, when, times: Infinity })
    await Promise.all(channels.map((channel, id) => commit(channel, id)))
    assert.ok(requests('append').filter(({ status }) => status === 410).length > 1)
    assert.deepEqual([ids().sort(), requests('hostname').length], [range(10), 2])
  })

  test('without resending what was committed unnoticed', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    await send(channel, 0)
    await until(() => ids().length === 1)
    emulator.fault({ invalidate: 'ERR_CHANNEL_MUST_BE_REOPENED' })
    await commit(channel, 1)
    assert.deepEqual(ids(), [0, 1])
  })

  test('when the reply to its reopen is lost', async (t) => {
    const { emulator, channel, ids, requests } = await startNamed(t)
    await commit(channel, 0)
    emulator.fault({ invalidate: 'ERR_CHANNEL_MUST_BE_REOPENED' })
    emulator.fault({ on: 'open', reset: true, stage: 'after' })
    await commit(channel, 1)
    assert.deepEqual([ids(), requests('open').length], [[0, 1], 3])
  })

  for (const fault of [{ reset: true }, { hang: true }, { status: 500 }]) {
    test(`from ${JSON.stringify(fault)} after the rows were taken, while more are appended`, async (t) => {
      const { emulator, channel, ids, appends } = await startNamed(t, { requestTimeoutMs: 2000 })
      emulator.fault({ ...fault, stage: 'after' })
      const first = commit(channel, 0)
      await until(() => appends().length > 0)
      await Promise.all([first, commit(channel, 1)])
      assert.deepEqual(ids(), [0, 1])
    })
  }

  test('from status calls that get a plain 404', async (t) => {
    const { emulator, channel, requests } = await startNamed(t)
    emulator.fault({ on: 'status', status: 404, body: 'Not Found', times: 3 })
    await send(channel, 0)
    await committed(channel, 0)
    assert.deepEqual(
      requests('status')
        .slice(0, 4)
        .map(({ status }) => status),
      [404, 404, 404, 200],
    )
  })

  test('from three seconds of 429, within its budget and without a reopen', async (t) => {
    const { emulator, channel, ids, requests } = await startNamed(t, { maxBufferedBytes: 2 ** 20 })
    let ticks = 0
    const relent = emulator.fault({ status: 429, times: Infinity })
    const timer = setInterval(() => ++ticks === 300 && relent(), 10)
    t.after(() => clearInterval(timer))
    let firstRefused
    for (let id = 0; id < 2000; ) {
      try {
        channel.appendRow({ id, pad: 'x'.repeat(1000) }, offsetOf(id))
        id++
      } catch (error) {
        assert.equal(error.errorCode, 'ReceiverSaturated')
        firstRefused ??= id
        await channel.waitForCapacity()
        assert.ok(ticks >= 300, 'There was room before the service took anything')
      }
    }
    await committed(channel, 1999)
    assert.ok(firstRefused <= 2 ** 20 / 1000)
    assert.deepEqual([ids(), requests('open').length], [range(2000), 1])
  })

  test('or else the wait names the last offset and the last poll error', async (t) => {
    const { emulator, channel, requests } = await startNamed(t)
    await commit(channel, 0)
    holdCommits(emulator)
    await send(channel, 1)
    emulator.fault({ on: 'status', status: 503, times: Infinity })
    const waiting = rejection(committed(channel, 1, 4000))
    await until(() => requests('status').some(({ status }) => status === 503))
    const error = await waiting
    assert.equal(error.errorCode, 'ChannelWaitForCommitTimeout')
    assert.match(error.message, /offset-0/)
    assert.match(error.message, /503/)
  })
})
