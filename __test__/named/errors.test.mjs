import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import {
  assertInvalid,
  commit,
  holdCommits,
  NAME,
  offsetOf,
  open,
  SIDE_BY_SIDE,
  send,
  startNamed,
} from '../support/named.mjs'
import { range, rejection, thrown } from '../support/setup.mjs'

const coded = (status, code) => ({ status, body: { code, message: 'As the service put it.' } })
const REOPEN_CODES = [
  'ERR_CHANNEL_MUST_BE_REOPENED',
  'ERR_CHANNEL_MUST_BE_REOPENED_DUE_TO_ROW_SEQ_GAP',
  'ERR_CHANNEL_HAS_INVALID_ROW_SEQUENCER',
  'STALE_PIPE_CACHE',
]
const FINAL_CODES = [
  'ERR_CHANNEL_HAS_INVALID_CLIENT_SEQUENCER',
  'ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED',
  'ERR_PIPE_IN_INVALID_STATE',
  'ERR_CHANNEL_SCHEMA_EVOLUTION_FAILED',
]

describe('the errors of a Named channel', SIDE_BY_SIDE, () => {
  for (const fault of [
    ...[408, 429, 499, 500, 503].map((status) => ({ status })),
    { status: 404, body: 'Not Found' },
    { status: 200, body: '<html>A proxy</html>' },
    { status: 200, body: { status_code: 7, next_continuation_token: '9_9' } },
    { reset: true },
    { expireTokens: true },
  ]) {
    test(`${JSON.stringify(fault)} is retried without a reopen`, async (t) => {
      const { emulator, channel, ids, appends, requests } = await startNamed(t)
      emulator.fault(fault)
      await commit(channel, 0)
      assert.deepEqual([ids(), requests('open').length], [[0], 1])
      const [first, second] = appends().map(({ query }) => query)
      assert.deepEqual(second, { ...first, retryCount: '1' })
    })
  }

  for (const fault of [
    ...REOPEN_CODES.flatMap((code) => [coded(400, code), coded(409, code)]),
    coded(409, 'ERR_UNHEARD_OF'),
    { status: 409, body: { error_code: 'STALE_PIPE_CACHE' } },
    { status: 400, body: '"ERR_CHANNEL_MUST_BE_REOPENED"' },
    { status: 410 },
  ]) {
    test(`${JSON.stringify(fault)} reopens and replays`, async (t) => {
      const { emulator, channel, ids, requests } = await startNamed(t)
      await commit(channel, 0)
      holdCommits(emulator)
      await send(channel, 1)
      emulator.fault({ ...fault, loseUncommitted: true })
      await commit(channel, 2)
      assert.deepEqual([ids(), requests('open').length], [range(3), 2])
    })
  }

  for (const code of REOPEN_CODES) {
    test(`the status ${code} reopens and replays`, async (t) => {
      const { emulator, channel, ids, requests } = await startNamed(t)
      await commit(channel, 0)
      emulator.fault({ invalidate: code, stage: 'after' })
      await commit(channel, 1)
      assert.deepEqual([ids(), requests('open').length], [range(2), 2])
    })
  }

  for (const [code, fault] of [
    ...FINAL_CODES.flatMap((code) => [
      [code, coded(400, code)],
      [code, coded(409, code)],
      [code, { invalidate: code, stage: 'after' }],
    ]),
    ['STALE_CONTINUATION_TOKEN_SEQUENCER', coded(400, 'STALE_CONTINUATION_TOKEN_SEQUENCER')],
    ['ERR_UNHEARD_OF', coded(422, 'ERR_UNHEARD_OF')],
  ]) {
    test(`${code} as ${fault.status ?? 'a status'} fails the channel and no other`, async (t) => {
      const { emulator, client, channel, ids, requests } = await startNamed(t)
      await commit(channel, 0)
      emulator.fault(fault)
      const error = await assertInvalid(commit(channel, 1), offsetOf(0))
      assert.equal(error.serverCode, code)
      if (fault.body) assert.equal(error.serverMessage, fault.body.message)
      assert.equal(thrown(() => channel.appendRow({ id: 2 }, offsetOf(2))).errorCode, 'InvalidChannelError')
      assert.equal(requests('open').length, 1)
      await commit(await open(client, 'OTHER'), 3)
      assert.deepEqual(ids(), [0, 3])
    })
  }

  for (const [errorCode, fault, options] of [
    ['SfApiAuthError', { on: 'all', status: 401, body: 'Who goes there?' }],
    ['SfApiAuthError', { status: 403 }],
    ['SfApiNotFoundError', coded(404, 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED')],
    ['SfApiNotFoundError', { on: 'status', ...coded(404, 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED') }],
    ['HttpRetriesExhaustedError', { status: 503 }, { retryTimeoutMs: 300 }],
  ]) {
    test(`a lasting ${fault.status} on ${fault.on ?? 'append'} rejects with ${errorCode}`, async (t) => {
      const { emulator, channel } = await startNamed(t, options)
      emulator.fault({ ...fault, times: Infinity })
      assert.equal((await rejection(commit(channel, 0))).errorCode, errorCode)
      assert.equal(thrown(() => channel.appendRow({ id: 1 })).errorCode, 'InvalidChannelError')
      assert.ok(emulator.requests.length < 30)
    })
  }

  test('no later offset commits over a batch that failed', async (t) => {
    const { emulator, channel, appends } = await startNamed(t)
    let later
    const when = () => {
      later = assertInvalid(commit(channel, 1))
      channel.initiateFlush()
      return true
    }
    emulator.fault({ ...coded(400, 'ERR_UNHEARD_OF'), when })
    await assertInvalid(commit(channel, 0))
    await later
    assert.equal(appends().length, 1)
  })

  test('reopens without a commit are bounded', async (t) => {
    const { emulator, channel, requests } = await startNamed(t)
    await commit(channel, 0)
    emulator.fault({ invalidate: REOPEN_CODES[0], times: Infinity })
    await assertInvalid(commit(channel, 1), offsetOf(0))
    assert.equal(requests('open').length, 1 + 6)
  })

  test('a commit renews the allowance of reopens', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    for (const id of range(8)) {
      emulator.fault({ invalidate: REOPEN_CODES[0] })
      await commit(channel, id)
    }
    assert.deepEqual(ids(), range(8))
  })

  for (const code of ['ERR_OPEN_CHANNEL_IN_PROGRESS', 'ERR_CHANNEL_HAS_UNCOMMITTED_DATA']) {
    test(`an open and a drop are retried on ${code}`, async (t) => {
      const { emulator, client, requests } = await startNamed(t)
      for (const on of ['open', 'drop']) emulator.fault({ on, ...coded(409, code), times: 2 })
      await open(client, 'OTHER')
      await client.dropChannel(NAME)
      for (const kind of ['open', 'drop']) {
        assert.deepEqual(
          requests(kind)
            .slice(-3)
            .map(({ status }) => status),
          [409, 409, 200],
        )
      }
    })
  }

  test('an open on a missing table names it', async (t) => {
    const { emulator, client } = await startNamed(t)
    emulator.fault({ on: 'open', ...coded(404, 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED'), times: Infinity })
    await assert.rejects(open(client, 'OTHER'), { errorCode: 'SfApiNotFoundError', message: /DB\.PUBLIC\.EVENTS/ })
  })

  test('STALE_PIPE_CACHE as the error of a status call does not fail the channel', async (t) => {
    const { emulator, channel, ids, requests } = await startNamed(t)
    emulator.fault({ on: 'status', ...coded(409, 'STALE_PIPE_CACHE') })
    await commit(channel, 0)
    assert.deepEqual([ids(), requests('status')[0].status], [[0], 409])
  })
})
