import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import {
  answerNext,
  assertInvalid,
  commit,
  evicted,
  holdCommits,
  NAME,
  offsetOf,
  open,
  SIDE_BY_SIDE,
  send,
  startNamed,
  startNamedMock,
} from '../support/named.mjs'
import { connect, until, watch } from '../support/setup.mjs'

const REOPEN = 'ERR_CHANNEL_MUST_BE_REOPENED'
const ACCEPTED = { body: { next_continuation_token: '0_9' } }

describe('a Named channel never guesses', SIDE_BY_SIDE, () => {
  test('whether rows without offsets were committed', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    await commit(channel, 0)
    await send(channel, 1, null)
    await until(() => ids().length === 2)
    holdCommits(emulator)
    await send(channel, 2, null)
    emulator.fault({ invalidate: REOPEN })
    await assertInvalid(commit(channel, 3), offsetOf(0))
    assert.deepEqual(ids(), [0, 1])
  })

  test('which of two equal offsets was committed', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    await send(channel, 0, 'same')
    await until(() => ids().length === 1)
    holdCommits(emulator)
    await send(channel, 1, 'same')
    emulator.fault({ invalidate: REOPEN })
    await assertInvalid(commit(channel, 2))
    assert.deepEqual(ids(), [0])
  })

  test('that a polled offset means the later of two equal ones', async (t) => {
    const { emulator, client, channel, ids, requests } = await startNamed(t)
    await send(channel, 0, 'same')
    await until(() => ids().length === 1)
    holdCommits(emulator)
    const between = watch(commit(channel, 1))
    await channel.waitForFlush()
    await send(channel, 2, 'same')
    const flush = watch(client.waitForFlush())
    const polls = requests('status').length
    await until(() => requests('status').length >= polls + 4)
    assert.deepEqual([between.state, flush.state], ['pending', 'pending'])
  })

  for (const [what, offset] of [
    ['it never sent', 'foreign'],
    ['has vanished', null],
    ['went backwards', offsetOf(0)],
  ]) {
    for (const [where, reply] of [
      ['a poll', ACCEPTED],
      ['a reopen', { status: 409, body: { code: REOPEN } }],
    ]) {
      test(`about an offset that ${what}, seen in ${where}`, async (t) => {
        const { mock, client, offsets } = await startNamedMock(t)
        const channel = await open(client)
        for (const id of [0, 1]) await commit(channel, id)
        offsets.set(NAME, offset)
        answerNext(mock, 'append', reply)
        await assertInvalid(commit(channel, 2), offsetOf(1))
        assert.equal(mock.requests('append').length, 3)
      })
    }
  }

  test('but outlasts one stale or empty poll', async (t) => {
    const { mock, client } = await startNamedMock(t)
    const channel = await open(client)
    await commit(channel, 0)
    const stale = { channel_name: NAME, channel_status_code: 'SUCCESS', last_committed_offset_token: null }
    answerNext(mock, 'status', { body: { channel_statuses: { [NAME]: stale } } }, { body: { channel_statuses: {} } })
    await commit(channel, 1)
    assert.equal(mock.requests('open').length, 1)
  })

  test('about a channel that someone dropped', async (t) => {
    const { emulator, channel, requests } = await startNamed(t)
    await commit(channel, 0)
    holdCommits(emulator)
    const failed = assertInvalid(commit(channel, 1), offsetOf(0))
    await channel.waitForFlush()
    emulator.fault({ on: 'drop', loseUncommitted: true })
    await (await connect(t, emulator.properties)).dropChannel(NAME)
    await failed
    assert.equal(requests('open').length, 1)
  })

  test('that it may take the channel back from a rival', async (t) => {
    const { channel, rival, ids, requests } = await startNamed(t)
    await commit(channel, 0)
    const other = await rival()
    const error = await assertInvalid(commit(channel, 1), offsetOf(0))
    assert.match(error.message, /another (writer|client|process)/i)
    await commit(other, 2)
    assert.deepEqual([ids(), requests('open').length], [[0, 2], 2])
  })

  test('that its offset is its own, when a rival committed it with other rows', async (t) => {
    const { failed, other, ids } = await evicted(t)
    other.appendRows([{ id: 7 }, { id: 8 }], offsetOf(1), offsetOf(1))
    await Promise.all([failed, other.close()])
    assert.deepEqual(ids(), [0, 7, 8])
  })

  test('that its offset is its own, when a reopen finds it with other rows', async (t) => {
    const { emulator, appends, failed, other, ids } = await evicted(t)
    const ours = appends().at(-1).query.continuationToken
    emulator.fault({ status: 410, when: ({ query }) => query.continuationToken === ours })
    other.appendRows([{ id: 7 }, { id: 8 }], offsetOf(1), offsetOf(1))
    await Promise.all([failed, other.close()])
    assert.deepEqual(ids(), [0, 7, 8])
  })
})
