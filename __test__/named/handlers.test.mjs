import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import fc from 'fast-check'
import { commit, holdCommits, NAME, offsetOf, open, SIDE_BY_SIDE, send, startNamed } from '../support/named.mjs'
import { captureLogs, range, rejection, TARGET, thrown, until } from '../support/setup.mjs'

function listen(channel) {
  const heard = { commits: [], errors: [] }
  channel.setCommitHandler((detail) => heard.commits.push(detail))
  channel.setErrorHandler((detail) => heard.errors.push({ ...detail, wasClosed: channel.isClosed }))
  return heard
}

describe("a Named channel's appendJson", SIDE_BY_SIDE, () => {
  test('keeps every digit and the order of rows, from text or bytes', async (t) => {
    const { emulator, channel } = await startNamed(t)
    assert.equal(channel.appendJson('{\n  "id": 12345678901234567890123\n}', 'a'), undefined)
    channel.appendRow({ id: 1 }, 'b')
    channel.appendJson(Buffer.from('{"id": 2.50}'))
    channel.appendJson(new TextEncoder().encode('{"id":"é"}'), 'c')
    await channel.waitForCommit((token) => token === 'c')
    const lines = ['{"id":12345678901234567890123}', '{"id":1}', '{"id":2.50}', '{"id":"é"}']
    assert.deepEqual(emulator.rows(TARGET.tableName, { raw: true }), lines)
  })

  test('refuses what is not one object, and leaves neither the row nor its offset', async (t) => {
    const { channel, ids } = await startNamed(t)
    for (const [json, offset] of [['[1]'], ['{"id":'], ['{} {}'], [{ id: 0 }], ['{}', ''], ['{}', 7]]) {
      const { errorCode, outcome } = thrown(() => channel.appendJson(json, offset ?? offsetOf(0)))
      assert.deepEqual([errorCode, outcome], ['InvalidArgument', 'not-stored'])
    }
    await commit(channel, 0)
    assert.deepEqual(ids(), [0])
  })
})

describe("a Named channel's handlers", SIDE_BY_SIDE, () => {
  test('hear of each new offset once its rows are in the table, and nothing of a recovery or a clean close', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    const { errors } = listen(channel)
    const seen = []
    channel.setCommitHandler(({ offsetToken }) => seen.push([offsetToken, ids().length]))
    for (const id of range(3)) {
      if (id === 1) emulator.fault({ invalidate: 'ERR_CHANNEL_MUST_BE_REOPENED', stage: 'after' })
      await send(channel, id)
      await until(() => seen.length === id + 1)
    }
    await channel.close()
    assert.deepEqual([seen, errors], [range(3).map((id) => [offsetOf(id), id + 1]), []])
  })

  test('hear of a failure once, with the last commit, and then nothing else reports it', async (t) => {
    const logs = captureLogs(t)
    const { client, channel, rival } = await startNamed(t, { clientName: 'handled' })
    const { errors } = listen(channel)
    await commit(channel, 0)
    await rival()
    for (const id of [1, 2, 3]) channel.appendRow({ id }, offsetOf(id))
    await until(() => errors.length > 0)
    await client.close()
    const summary = errors.map((it) => [it.error.errorCode, it.lastCommittedOffsetToken, it.wasClosed])
    assert.deepEqual(summary, [['InvalidChannelError', offsetOf(0), true]])
    assert.ok(!logs.some(({ level, fields }) => level === 'error' && fields.client === 'handled'))
  })

  test('hear of a failure that promises report too, and may open the channel again', async (t) => {
    const { client, channel, rival, ids } = await startNamed(t)
    const reopened = new Promise((resolve) => channel.setErrorHandler(() => resolve(open(client))))
    await rival()
    await rejection(commit(channel, 0))
    await commit(await reopened, 0)
    assert.deepEqual(ids(), [0])
  })

  test('hear of rows that a close gives up', async (t) => {
    const { emulator, channel } = await startNamed(t)
    const { errors } = listen(channel)
    holdCommits(emulator)
    await send(channel, 0)
    await channel.close({ waitForFlush: false })
    const summary = errors.map(({ error, lastCommittedOffsetToken }) => [
      error.errorCode,
      error.outcome,
      lastCommittedOffsetToken,
    ])
    assert.deepEqual(summary, [['ClosedChannelError', 'unknown', null]])
  })

  test('can be removed, must be functions, and may throw', async (t) => {
    const { client, channel, rival } = await startNamed(t)
    for (const method of ['setCommitHandler', 'setErrorHandler']) {
      assert.equal(thrown(() => channel[method]('log')).errorCode, 'InvalidArgument')
    }
    const { errors } = listen(channel)
    channel.setCommitHandler(() => assert.fail('planted'))
    channel.setErrorHandler(null)
    await commit(channel, 0)
    await rival()
    channel.appendRow({ id: 1 }, offsetOf(1))
    assert.deepEqual([(await rejection(client.close())).errorCode, errors], ['InvalidChannelError', []])
  })
})

test('appendRowWithWait refuses exactly the offsets that are uncommitted or the last committed', async (t) => {
  const { emulator, client } = await startNamed(t)
  const offset = fc.oneof(fc.nat(30).map(String), fc.string({ minLength: 1, maxLength: 2 }))
  let channels = 0
  const property = fc.asyncProperty(
    fc.uniqueArray(offset, { minLength: 1 }),
    fc.array(offset),
    async (old, offsets) => {
      const channel = await open(client, `${NAME}_${channels++}`)
      await Promise.all(old.map((token) => channel.appendRowWithWait({}, token)))
      const release = holdCommits(emulator, Infinity)
      // Enough to fill several pages of the index.
      const filler = range(20_000).map((index) => `filler-${index}`)
      for (const token of filler) channel.appendRow({}, token)
      const inUse = new Set([old.at(-1), ...filler])
      for (const token of [...offsets, filler[0], filler[10_000], ...old, ...offsets]) {
        const append = () => channel.appendRowWithWait({}, token).catch(() => {})
        if (inUse.has(token)) assert.match(thrown(append).message, /in use already/)
        else append()
        inUse.add(token)
      }
      await channel.close({ waitForFlush: false })
      release()
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 12 })
})
