import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { openInSchema } from '../support/connections.mjs'
import {
  assertInvalid,
  commit,
  holdCommits,
  NAME,
  offsetOf,
  SIDE_BY_SIDE,
  send,
  startNamed,
} from '../support/named.mjs'
import { connect, rejection, TARGET, until } from '../support/setup.mjs'

const OPENERS = {
  async 'a client'(t, properties) {
    const client = await connect(t, properties)
    return (options) => client.openChannel({ name: NAME, ...options })
  },
  'a connection'(t, properties) {
    const { connection } = openInSchema(t, properties)
    return (options) => connection.openChannel(TARGET.tableName, { name: NAME, ...options })
  },
}

for (const [owner, opener] of Object.entries(OPENERS)) {
  /** The first writer has committed row 0, and Snowflake holds its row 1. */
  async function busy(t) {
    const named = await startNamed(t)
    await commit(named.channel, 0)
    holdCommits(named.emulator)
    await send(named.channel, 1)
    return { ...named, openAgain: await opener(t, named.emulator.properties) }
  }

  describe(`when ${owner} opens a busy channel`, SIDE_BY_SIDE, () => {
    test('takeOver fences the other writer with one request', async (t) => {
      const { channel: first, openAgain, requests, ids } = await busy(t)
      const { channel, status } = await openAgain({ takeOver: true })
      assert.deepEqual([status.latestCommittedOffsetToken, requests('open').length], [offsetOf(0), 2])
      await assertInvalid(commit(first, 2))
      await commit(channel, 1)
      assert.deepEqual(ids(), [0, 1])
    })

    test('timeoutMs gives up, and no later request takes the channel', async (t) => {
      const { channel, openAgain, requests } = await busy(t)
      const error = await rejection(openAgain({ timeoutMs: 400 }))
      assert.equal(error.errorCode, 'HttpRetriesExhaustedError')
      assert.match(error.message, /After 400 ms.*takeOver/)
      await send(channel, 2)
      const opens = requests('open').length
      await delay(1500)
      assert.equal(requests('open').length, opens)
    })

    test('a signal ends an open that hangs, and one that waits behind it', async (t) => {
      const { emulator, openAgain, requests } = await busy(t)
      emulator.fault({ on: 'open', hang: true })
      const [hanging, waiting] = [new AbortController(), new AbortController()]
      const opens = [hanging, waiting].map(({ signal }) => rejection(openAgain({ signal })))
      await until(() => requests('open').length === 2)
      waiting.abort('second')
      assert.equal(await opens[1], 'second')
      hanging.abort('first')
      assert.equal(await opens[0], 'first')
      await commit((await openAgain({ takeOver: true })).channel, 1)
      assert.equal(requests('open').length, 3)
    })

    test('an aborted signal and wrong options make no request', async (t) => {
      const { openAgain, requests } = await busy(t)
      assert.equal(await rejection(openAgain({ takeOver: true, signal: AbortSignal.abort('no') })), 'no')
      for (const options of [{ takeOver: 'yes' }, { timeoutMs: -1 }, { signal: {} }]) {
        assert.equal((await rejection(openAgain(options))).errorCode, 'InvalidArgument')
      }
      assert.equal(requests('open').length, 1)
    })
  })
}

describe("a Named channel's status", SIDE_BY_SIDE, () => {
  const REOPEN = 'ERR_CHANNEL_MUST_BE_REOPENED'

  test('hides a recovery from its writer, and from nobody else', async (t) => {
    const { emulator, client, channel, ids, requests } = await startNamed(t)
    await commit(channel, 0)
    const resume = emulator.fault({ on: 'open', status: 503, times: Infinity })
    emulator.fault({ invalidate: REOPEN })
    const committed = commit(channel, 1)
    await until(() => requests('open').length > 1)
    const codeFor = async (asker) => (await asker.getChannelStatuses([NAME]))[NAME].statusCode
    const codes = [(await channel.getChannelStatus()).statusCode, await codeFor(client)]
    assert.deepEqual([...codes, await codeFor(await connect(t, emulator.properties))], ['SUCCESS', 'SUCCESS', REOPEN])
    resume()
    await committed
    assert.deepEqual(ids(), [0, 1])
  })

  test('shows a state that no reopen fixes', async (t) => {
    const { emulator, channel } = await startNamed(t)
    emulator.fault({ on: 'status', invalidate: 'ERR_PIPE_IN_INVALID_STATE' })
    assert.equal((await channel.getChannelStatus()).statusCode, 'ERR_PIPE_IN_INVALID_STATE')
  })

  test('is the last known one, while a failover outlasts the call', async (t) => {
    const { emulator, channel, requests } = await startNamed(t)
    await commit(channel, 0)
    emulator.fault({ on: 'status', status: 410, headers: { 'retry-after': '100' }, times: Infinity })
    assert.equal((await rejection(channel.getChannelStatus())).errorCode, 'HttpRetriesExhaustedError')
    emulator.fault({ on: ['append', 'open'], status: 410, times: Infinity })
    channel.appendRow({ id: 1 }, offsetOf(1))
    await until(() => requests('open').length > 1)
    const { statusCode, latestCommittedOffsetToken } = await channel.getChannelStatus()
    assert.deepEqual([statusCode, latestCommittedOffsetToken], ['SUCCESS', offsetOf(0)])
  })
})
