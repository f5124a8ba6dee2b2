import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { idsIn } from '../support/mock.mjs'
import {
  answerNext,
  assertInvalid,
  commit,
  committed,
  NAME,
  offsetOf,
  open,
  SIDE_BY_SIDE,
  startNamed,
  startNamedMock,
} from '../support/named.mjs'
import { incompressible, MIB, numbered, padded, range, until } from '../support/setup.mjs'

const TOO_LARGE = { status: 413, body: { code: 'REQUEST_BODY_TOO_LARGE' } }

describe('the requests of a Named channel', SIDE_BY_SIDE, () => {
  test('only the first open carries the offset token', async (t) => {
    const { mock, client, offsets } = await startNamedMock(t)
    offsets.set(NAME, 'start')
    const { channel } = await client.openChannel({ name: NAME, offsetToken: 'start' })
    answerNext(mock, 'append', { status: 409, body: { code: 'ERR_CHANNEL_MUST_BE_REOPENED' } })
    await commit(channel, 0)
    const [first, second] = mock.requests('open').map(({ body }) => JSON.parse(body))
    assert.deepEqual(first, { fail_on_uncommitted_rows: true, offset_token: 'start' })
    assert.equal(second.offset_token, undefined)
  })

  test('an open that answers 200 with an unhealthy status is not used', async (t) => {
    const { mock, client } = await startNamedMock(t)
    const reply = (code) => ({
      body: { next_continuation_token: 'bad', channel_status: { channel_name: NAME, channel_status_code: code } },
    })
    answerNext(mock, 'open', reply('ERR_PIPE_IN_INVALID_STATE'), reply('ERR_CHANNEL_MUST_BE_REOPENED'))
    await assert.rejects(open(client), { serverCode: 'ERR_PIPE_IN_INVALID_STATE' })
    await commit(await open(client), 0)
    assert.equal(mock.requests('append')[0].query.continuationToken, '0_0')
  })

  test('each append carries the token and the session of the last reply', async (t) => {
    const { mock, client, usual } = await startNamedMock(t)
    mock.script.append = (request) => ({ ...usual.append(request), headers: { 'x-snowflake-session': 'hint' } })
    const channel = await open(client)
    for (const id of [0, 1]) await commit(channel, id)
    await commit(await open(client, 'OTHER'), 0)
    assert.deepEqual(
      mock.requests('append').map(({ query, headers }) => [query.continuationToken, headers['x-snowflake-session']]),
      [
        ['0_0', undefined],
        ['0_1', 'hint'],
        ['0_0', undefined],
      ],
    )
  })

  test('after a lost reply the same bytes go with the same token, whatever was appended since', async (t) => {
    const { mock, client } = await startNamedMock(t, { compression: 'zstd' })
    const channel = await open(client)
    let answer
    answerNext(
      mock,
      'append',
      new Promise((resolve) => {
        answer = resolve
      }),
    )
    const first = commit(channel, 0)
    await until(() => mock.requests('append').length === 1)
    const second = commit(channel, 1)
    channel.initiateFlush()
    answer({ status: 504 })
    await Promise.all([first, second])
    const [sent, resent] = mock.requests('append')
    assert.deepEqual([resent.body, resent.query], [sent.body, { ...sent.query, retryCount: '1' }])
  })

  test('a batch whose outcome is unknown is not split under the same token', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    emulator.fault({ reset: true, stage: 'after' })
    emulator.fault(TOO_LARGE)
    await Promise.all(range(8).map((id) => commit(channel, id)))
    assert.deepEqual(ids(), range(8))
  })

  test('a 413 splits between appends only, and each part has its own offsets', async (t) => {
    const { mock, client, usual } = await startNamedMock(t)
    mock.script.append = (request) => (idsIn(request).length > 3 ? TOO_LARGE : usual.append(request))
    const channel = await open(client)
    const groups = range(5).map((group) => [0, 1, 2].map((index) => group * 3 + index))
    for (const ids of groups)
      channel.appendRows(
        ids.map((id) => ({ id })),
        offsetOf(ids[0]),
        offsetOf(ids[2]),
      )
    await committed(channel, 14)
    const taken = mock.requests('append').filter((request) => idsIn(request).length <= 3)
    assert.ok(taken.length < mock.requests('append').length)
    assert.deepEqual(
      taken.map((request) => [idsIn(request), request.query.startOffsetToken, request.query.endOffsetToken]),
      groups.map((ids) => [ids, offsetOf(ids[0]), offsetOf(ids[2])]),
    )
  })

  test('a 413 for a single append fails the channel', async (t) => {
    const { emulator, channel, ids } = await startNamed(t)
    emulator.fault({ ...TOO_LARGE, when: ({ rowCount }) => rowCount > 5, times: Infinity })
    channel.appendRows(numbered(10), offsetOf(0), offsetOf(9))
    await assertInvalid(commit(channel, 10))
    assert.deepEqual(ids(), [])
  })

  test('an appendRows that is larger than a batch goes in one request', async (t) => {
    const { channel, appends } = await startNamed(t)
    channel.appendRows(
      range(6000).map((id) => padded(id)),
      offsetOf(0),
      offsetOf(5999),
    )
    await committed(channel, 5999)
    assert.deepEqual(
      appends().map(({ rowCount }) => rowCount),
      [6000],
    )
  })

  test('no body passes the size limit', async (t) => {
    const { channel, appends, ids } = await startNamed(t, { compression: 'none' })
    await Promise.all(range(7).map((id) => channel.appendRowWithWait({ id, pad: incompressible(MIB) }, offsetOf(id))))
    assert.ok(appends().every(({ bodyBytes }) => bodyBytes <= 4_000_000))
    assert.deepEqual(ids(), range(7))
  })

  test('names and offsets are percent-encoded', async (t) => {
    const { client, appends, requests } = await startNamed(t)
    const [name, offset] = ['A/B C?D#E%41+語', '{"at": "a&b=c+d %41#語"}']
    const channel = await open(client, name)
    await channel.appendRowWithWait({ id: 0 }, offset)
    assert.equal(decodeURIComponent(requests('open').at(-1).path.split('/').at(-1)), name)
    assert.equal(appends()[0].query.endOffsetToken, offset)
    assert.deepEqual({ ...(await client.getLatestCommittedOffsetTokens([name])) }, { [name]: offset })
  })
})
