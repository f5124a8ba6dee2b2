import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import {
  commit,
  committed,
  holdCommits,
  NAME,
  offsetOf,
  open,
  SIDE_BY_SIDE,
  send,
  startNamed,
} from '../support/named.mjs'
import { numbered, range, rejection, thrown, until, watch } from '../support/setup.mjs'

describe('a Named channel', SIDE_BY_SIDE, () => {
  test('describes itself and its status', async (t) => {
    const { client, channel } = await startNamed(t)
    assert.deepEqual([channel.channelName, channel.isClosed], [NAME, false])
    for (const field of ['dbName', 'schemaName', 'pipeName', 'binaryInputFormat']) {
      assert.equal(channel[field], client[field])
    }
    assert.equal(await channel.getLatestCommittedOffsetToken(), null)
    await commit(channel, 0)
    assert.equal(await channel.getLatestCommittedOffsetToken(), offsetOf(0))
    const status = await channel.getChannelStatus()
    assert.deepEqual(
      [status.channelName, status.statusCode, status.latestCommittedOffsetToken, status.rowsInsertedCount],
      [NAME, 'SUCCESS', offsetOf(0), 1],
    )
    assert.ok(status.createdOn instanceof Date)
  })

  test('lands the rows of every kind of append in order', async (t) => {
    const { channel, ids } = await startNamed(t)
    await channel.appendRow({ id: 0 }, offsetOf(0))
    await channel.appendRows([{ id: 1 }, { id: 2 }], offsetOf(1), offsetOf(2))
    await channel.appendRow({ id: 3 })
    await channel.appendRows([{ id: 4 }])
    await commit(channel, 5)
    assert.deepEqual(ids(), range(6))
  })

  test('takes rows that have no offsets, and closes after them', async (t) => {
    const { channel, ids, appends } = await startNamed(t)
    for (const row of numbered(100)) channel.appendRow(row)
    await channel.close()
    await until(() => ids().length >= 100)
    assert.deepEqual(ids(), range(100))
    assert.ok(appends().every(({ query }) => !query.endOffsetToken))
  })

  test('sends the first and last offset of a batch', async (t) => {
    const { channel, appends } = await startNamed(t)
    channel.appendRows(numbered(2), 'a', 'b')
    channel.appendRows(numbered(2), 'c', 'd')
    channel.initiateFlush()
    await until(() => appends().at(-1)?.query.endOffsetToken === 'd')
    assert.equal(appends()[0].query.startOffsetToken, 'a')
  })

  test('refuses synchronously, and a refusal leaves nothing behind', async (t) => {
    const { channel, ids } = await startNamed(t)
    for (const refused of [
      () => channel.appendRow(null, 'a'),
      () => channel.appendRow({ id: 9 }, ''),
      () => channel.appendRow({ id: 9 }, 9),
      () => channel.appendRows([{ id: 9 }], 9, 'a'),
      () => channel.appendRows([{ id: 9 }], 'a', 9),
      () => channel.appendRows([{ id: 9 }, { at: new Date(Number.NaN) }], 'a', offsetOf(0)),
      () => channel.appendRowWithWait({ id: 9 }),
      () => channel.appendRowWithWait([], offsetOf(0)),
    ]) {
      assert.equal(thrown(refused).errorCode, 'InvalidArgument', String(refused))
    }
    await commit(channel, 0)
    assert.deepEqual(ids(), [0])
  })

  test('refuses to wait on a token that is uncommitted or was the last committed', async (t) => {
    const { channel, ids } = await startNamed(t)
    channel.appendRow({ id: 0 }, offsetOf(0))
    const pending = commit(channel, 1)
    for (const id of [0, 1]) assert.equal(thrown(() => commit(channel, id)).errorCode, 'InvalidArgument')
    await pending
    assert.equal(thrown(() => commit(channel, 1)).errorCode, 'InvalidArgument')
    await channel.appendRowWithWait({ id: 2 }, offsetOf(0))
    assert.deepEqual(ids(), range(3))
  })

  test('gives each append its own promise, which resolves only once its row is in the table', async (t) => {
    const { channel, ids } = await startNamed(t, { emulator: { commitDelayMs: 400 } })
    const promises = range(50).map((id) => commit(channel, id))
    assert.equal(new Set(promises).size, 50)
    const seen = await Promise.all(promises.map((promise, id) => promise.then(() => ids().includes(id))))
    assert.deepEqual(seen, Array(50).fill(true))
  })

  test('waitForFlush means accepted, not committed', async (t) => {
    const { emulator, channel, ids, appends, requests } = await startNamed(t)
    holdCommits(emulator)
    const append = watch(commit(channel, 0))
    await channel.waitForFlush()
    assert.equal(appends()[0].status, 200)
    await until(() => requests('status').length >= 3)
    assert.deepEqual([append.state, ids()], ['pending', []])
  })

  test('a timeout or an abort ends the wait only', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    const recover = emulator.fault({ status: 503, times: Infinity })
    const append = commit(channel, 0)
    await assert.rejects(channel.waitForFlush(20), { errorCode: 'ChannelWaitForFlushTimeout' })
    await assert.rejects(committed(channel, 0, { timeoutMs: 20 }), { errorCode: 'ChannelWaitForCommitTimeout' })
    const controller = new AbortController()
    const aborted = rejection(committed(channel, 0, { signal: controller.signal }))
    controller.abort(new Error('Enough'))
    assert.equal(await aborted, controller.signal.reason)
    recover()
    await append
    assert.deepEqual(ids(), [0])
  })

  test('waitForCommit sees null on a new channel, and rejects with what its predicate throws', async (t) => {
    const { channel, ids } = await startNamed(t)
    await channel.waitForCommit((token) => token === null)
    const mistake = new Error('A broken predicate')
    const broken = rejection(
      channel.waitForCommit((token) => {
        if (token !== null) throw mistake
        return false
      }),
    )
    await commit(channel, 0)
    assert.equal(await broken, mistake)
    await commit(channel, 1)
    assert.deepEqual(ids(), [0, 1])
  })

  test('close waits for the last offset, can be repeated, and refuses later calls', async (t) => {
    const { channel, ids } = await startNamed(t, { emulator: { commitDelayMs: 400 } })
    channel.appendRows(numbered(10), offsetOf(0), offsetOf(9))
    await Promise.all([channel.close(), channel.close()])
    assert.deepEqual([channel.isClosed, ids()], [true, range(10)])
    await channel.close()
    assert.equal(thrown(() => channel.appendRow({ id: 10 })).errorCode, 'ClosedChannelError')
    await assert.rejects(async () => channel.getChannelStatus(), { errorCode: 'ClosedChannelError' })
  })

  test('close with drop commits first and then forgets the offset', async (t) => {
    const { client, channel, ids } = await startNamed(t, { emulator: { commitDelayMs: 400 } })
    channel.appendRow({ id: 0 }, offsetOf(0))
    await channel.close({ drop: true })
    assert.deepEqual(ids(), [0])
    assert.equal(await (await open(client)).getLatestCommittedOffsetToken(), null)
  })

  test('a close that does not wait rejects what is pending', async (t) => {
    const { emulator, channel } = await startNamed(t)
    holdCommits(emulator)
    const pending = [commit(channel, 0), committed(channel, 0)].map(rejection)
    await channel.waitForFlush()
    await channel.close({ waitForFlush: false })
    for (const error of await Promise.all(pending)) assert.equal(error.errorCode, 'ClosedChannelError')
  })

  test('a close that times out on the commit says so, and still closes', async (t) => {
    const { emulator, channel } = await startNamed(t)
    holdCommits(emulator)
    await send(channel, 0)
    assert.equal((await rejection(channel.close({ timeoutMs: 100 }))).httpStatusCode, 408)
    assert.equal(channel.isClosed, true)
  })

  test('frees the token of an appendRows once a later one is committed', async (t) => {
    const { channel, ids } = await startNamed(t)
    channel.appendRows(numbered(3), 'first', offsetOf(4))
    await commit(channel, 3)
    await commit(channel, 4)
    assert.deepEqual(ids(), range(5))
  })
})
