import assert from 'node:assert/strict'
import { existsSync, readdirSync } from 'node:fs'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { inspect } from 'node:util'
import { commit, NAME, namesIn, offsetOf, open, SIDE_BY_SIDE, startNamed, startNamedMock } from '../support/named.mjs'
import { captureLogs, range, until } from '../support/setup.mjs'

const openMany = (client, count) => Promise.all(range(count).map((index) => open(client, `CHANNEL_${index}`)))

describe('status polls', SIDE_BY_SIDE, () => {
  test('are made only while a commit is awaited', async (t) => {
    const { channel, requests } = await startNamed(t)
    // Nothing signals the absence of a poll, so this lets several intervals pass.
    const pollsAfterIdling = () => delay(800).then(() => requests('status').length)
    assert.equal(await pollsAfterIdling(), 0)
    await commit(channel, 0)
    await assert.rejects(channel.waitForCommit(() => false, 10))
    const polls = await pollsAfterIdling()
    assert.ok(polls > 0)
    assert.equal(await pollsAfterIdling(), polls)
  })

  test('cover 200 channels in one request', async (t) => {
    const { mock, client, usual } = await startNamedMock(t)
    const channels = await openMany(client, 200)
    const offsets = []
    mock.script.append = ({ path, query }) => {
      offsets.push({ path, query })
      return { body: { next_continuation_token: '0_1' } }
    }
    const commits = channels.map((channel) => commit(channel, 0))
    await Promise.all(channels.map((channel) => channel.waitForFlush()))
    // One poll may have been on its way already.
    const settled = mock.requests('status').length + 1
    await until(() => mock.requests('status').length >= settled + 3)
    const sizes = mock
      .requests('status')
      .slice(settled, settled + 3)
      .map((request) => namesIn(request).length)
    offsets.forEach(usual.append)
    await Promise.all(commits)
    assert.deepEqual(sizes, [200, 200, 200])
  })

  test("are split at the service's cap", async (t) => {
    const { mock, client, usual } = await startNamedMock(t)
    const tooMany = { status: 400, body: { code: 'ERR_GET_CHANNEL_STATUS_BATCH_TOO_MANY_CHANNELS' } }
    mock.script.status = (request) => (namesIn(request).length > 3 ? tooMany : usual.status(request))
    const channels = await openMany(client, 10)
    await Promise.all(channels.map((channel, id) => commit(channel, id)))
    const offsets = await client.getLatestCommittedOffsetTokens(channels.map((channel) => channel.channelName))
    assert.deepEqual(Object.values(offsets), range(10).map(offsetOf))
    assert.ok(mock.requests('status').some((request) => namesIn(request).length > 3))
  })

  test("ask with the open reply's name, match it in any case, and accept ACTIVE", async (t) => {
    const { mock, client, offsets } = await startNamedMock(t)
    const status = () => ({
      channel_name: 'Orders',
      channel_status_code: 'ACTIVE',
      last_committed_offset_token: offsets.get('orders'),
    })
    mock.script.open = () => ({ body: { next_continuation_token: '0_0', channel_status: status() } })
    mock.script.status = () => ({ body: { channel_statuses: { ORDERS: status() } } })
    await commit(await open(client, 'orders'), 0)
    assert.deepEqual(namesIn(mock.requests('status')[0]), ['Orders'])
  })

  test('log each rise in rejected rows once, without values', async (t) => {
    const records = captureLogs(t)
    const message = 'Failed to cast value "hunter2" to NUMBER'
    const rejectRow = ({ id }) => (id === 1 ? message : undefined)
    const { client, channel, ids } = await startNamed(t, { emulator: { rejectRow } })
    for (const id of range(3)) await commit(channel, id)
    assert.deepEqual([ids(), (await channel.getChannelStatus()).rowsErrorCount], [[0, 2], 1])
    await client.close()
    const [record, ...others] = records.filter((each) => /rejected/.test(each.message))
    assert.deepEqual([record.level, record.fields.channel, record.serverMessage, others], ['error', NAME, message, []])
    assert.match(record.message, /Failed to cast/)
    assert.doesNotMatch(inspect(record), /hunter2/)
  })
})

test('200 channels land their rows without a thread each', { skip: !existsSync('/proc/self/task') }, async (t) => {
  const { client, channel, ids } = await startNamed(t)
  await commit(channel, 200)
  const threads = () => readdirSync('/proc/self/task').length
  const before = threads()
  const channels = await openMany(client, 200)
  await Promise.all(channels.map((each, id) => commit(each, id)))
  assert.ok(threads() - before < 20, `${before} threads became ${threads()}`)
  assert.deepEqual(
    ids().sort((a, b) => a - b),
    range(201),
  )
})
