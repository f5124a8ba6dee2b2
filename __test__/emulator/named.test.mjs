import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { startEmulator } from 'snowfeed/emulator'
import { steerElapsedTime } from './clock.mjs'
import { assertRefused, ndjson, until } from './rest.mjs'
import { bodyOf, openWriter, startWriting } from './writer.mjs'

const PIPE = 'EVENTS-STREAMING'
const STALE = 'STALE_CONTINUATION_TOKEN_SEQUENCER'
const NO_CHANNEL = 'ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED'
const counts = (status) => [status.rows_parsed, status.rows_inserted, status.rows_error_count]
const rejectRow = ({ id }) => (id < 0 ? `${id} is negative` : undefined)

test('appends chain their tokens and commit in order, with the end offset', async (t) => {
  const { emulator, writer, ids } = await startWriting(t, { commitDelayMs: undefined })
  assert.deepEqual([writer.token, writer.opened.last_committed_offset_token], ['0_0', null])
  await writer.write(1)
  await writer.send(ndjson({ id: 2 }, { id: 3 }), { startOffsetToken: '2', endOffsetToken: 'a b&ü' })
  await writer.send(ndjson({ id: 4 }))
  assert.equal(writer.token, '0_3')
  await until(() => ids().length === 4)

  assert.deepEqual(ids(), [1, 2, 3, 4])
  const status = await writer.status()
  assert.deepEqual([status.last_committed_offset_token, ...counts(status)], ['a b&ü', 4, 4, 0])
  const kinds = emulator.requests.map(({ kind }) => kind)
  assert.deepEqual(kinds.slice(2), ['open', 'append', 'append', 'append', 'status'])
})

test('a 200 is not a commit: a reopen or a drop discards the rows, unless asked to fail', async (t) => {
  const { client, writer, ids } = await startWriting(t, { commitDelayMs: Infinity })
  bodyOf(await writer.write(1))
  for (const call of [client.open, client.drop]) {
    assertRefused(await call('C', { fail_on_uncommitted_rows: true }), 409, 'ERR_CHANNEL_HAS_UNCOMMITTED_DATA')
  }
  bodyOf(await writer.write(2))

  const { opened } = await openWriter(client, 'C', { fail_on_uncommitted_rows: false })
  assert.deepEqual([opened.last_committed_offset_token, counts(opened), ids()], [null, [0, 0, 0], []])
  bodyOf(await client.drop('C', { fail_on_uncommitted_rows: true }))
})

test('a used token gets the same answer again, and its body is discarded', async (t) => {
  const { writer, ids } = await startWriting(t)
  const first = bodyOf(await writer.write(1))
  await writer.write(2)
  assert.deepEqual(bodyOf(await writer.write(3, { continuationToken: '0_0' })), first)
  assert.deepEqual([ids(), (await writer.status()).last_committed_offset_token], [[1, 2], '2'])
})

test('a gap in the tokens invalidates the channel until it is reopened', async (t) => {
  const { client, writer, ids } = await startWriting(t)
  const gap = 'ERR_CHANNEL_MUST_BE_REOPENED_DUE_TO_ROW_SEQ_GAP'
  assertRefused(await writer.write(1, { continuationToken: '0_1' }), 409, gap)
  assertRefused(await writer.write(2), 409, gap)
  assert.equal((await writer.status()).channel_status_code, gap)
  await (await openWriter(client)).write(3)
  assert.deepEqual(ids(), [3])
})

test('an open fences the earlier writer, and keeps the offset unless it brings one', async (t) => {
  const { client, writer, ids } = await startWriting(t)
  await writer.write(1)
  const second = await openWriter(client)
  assert.deepEqual([second.token, second.opened.last_committed_offset_token], ['1_0', '1'])
  assertRefused(await writer.write(2), 400, STALE)
  await second.write(3)
  assert.deepEqual(ids(), [1, 3])
  const third = await openWriter(client, 'C', { offset_token: 'rewound' })
  assert.equal(third.opened.last_committed_offset_token, 'rewound')
})

test('a drop forgets the offset and the counts, keeps the rows, and fences the writer for good', async (t) => {
  const { client, writer, ids } = await startWriting(t)
  await writer.write(1)
  bodyOf(await client.drop('c'))
  assert.equal(await writer.status(), undefined)
  assertRefused(await writer.write(2), 404, NO_CHANNEL)
  assertRefused(await client.drop('C'), 404, NO_CHANNEL)

  const { opened } = await openWriter(client)
  assert.deepEqual([opened.last_committed_offset_token, counts(opened), ids()], [null, [0, 0, 0], [1]])
  assertRefused(await writer.write(3), 400, STALE)
})

test('names fold to upper case, but a status matches them exactly', async (t) => {
  const { client } = await startWriting(t)
  const writer = await openWriter(client, 'log/Part 1')
  assert.equal(writer.opened.channel_name, 'LOG/PART 1')
  const { channel_statuses } = bodyOf(await client.status(PIPE, ['c', 'LOG/PART 1', 'UNKNOWN']))
  assert.deepEqual(Object.keys(channel_statuses), ['LOG/PART 1'])
  await openWriter(client, 'LOG/part 1')
  assertRefused(await writer.write(1), 400, STALE)
})

test('a status takes at most 1,000 names', async (t) => {
  const { client } = await startWriting(t)
  bodyOf(await client.status(PIPE, Array(1000).fill('C')))
  assertRefused(await client.status(PIPE, Array(1001).fill('C')), 400, 'ERR_GET_CHANNEL_STATUS_BATCH_TOO_MANY_CHANNELS')
})

test('each channel takes 10 requests in any second', async (t) => {
  const { client, writer, ids } = await startWriting(t)
  const other = await openWriter(client, 'OTHER')
  let nowMs = 0
  steerElapsedTime(t, () => nowMs)
  for (; nowMs < 1000; nowMs += 100) bodyOf(await writer.write(nowMs))
  nowMs = 999
  assertRefused(await writer.write('early'), 429, 'RATE_LIMIT_EXCEEDED', /requests/)
  bodyOf(await other.write('other'))
  nowMs = 1000
  bodyOf(await writer.write('on time'))
  assertRefused(await writer.write('early'), 429, 'RATE_LIMIT_EXCEEDED')
  assert.deepEqual(ids().slice(9), [900, 'other', 'on time'])
})

test('each channel takes 20,000,000 uncompressed bytes in any second', async (t) => {
  const { writer } = await startWriting(t)
  let nowMs = 0
  steerElapsedTime(t, () => nowMs)
  const half = gzipSync(ndjson({ pad: 'x'.repeat(10_000_000 - ndjson({ pad: '' }).length) }))
  for (; nowMs < 1000; nowMs += 500) bodyOf(await writer.send(half, {}, { 'content-encoding': 'gzip' }))
  nowMs = 999
  assertRefused(await writer.write(1), 429, 'RATE_LIMIT_EXCEEDED', /bytes/)
  nowMs = 1000
  bodyOf(await writer.write(1))
})

test('a rejected row leaves the channel healthy, commits its offset, and counts across reopens', async (t) => {
  const { client, writer, ids } = await startWriting(t, { rejectRow })
  await writer.send(ndjson({ id: 1 }, { id: -2 }, { id: 3 }), { endOffsetToken: '3' })
  const second = await openWriter(client)
  await second.write(-4)
  assert.equal((await second.status()).last_committed_offset_token, '-4')
  await second.write(5)

  const status = await second.status()
  assert.deepEqual(ids(), [1, 3, 5])
  assert.deepEqual([status.channel_status_code, ...counts(status)], ['SUCCESS', 5, 3, 2])
  assert.deepEqual([status.last_error_message, status.last_error_offset_upper_bound], ['-4 is negative', '-4'])
  assert.ok(status.last_error_timestamp_ms >= status.created_on_ms)
})

test('the Elastic channel counts rejected rows too', async (t) => {
  const { client, ids } = await startWriting(t, { rejectRow })
  bodyOf(await client.append(ndjson({ id: -1 }, { id: 2 })))
  const status = bodyOf(await client.status(PIPE)).channel_statuses.ELASTIC
  assert.deepEqual([ids(), counts(status), status.last_error_message], [[2], [2, 1, 1], '-1 is negative'])
})

test('a malformed call is refused and uses up no token', async (t) => {
  const { client, writer, ids } = await startWriting(t)
  assertRefused(await client.open('elastic'), 400, 'INVALID_REQUEST', /reserved/)
  assertRefused(await client.open('C', { offset_token: 7 }), 400, 'INVALID_REQUEST', /offset_token/)
  assertRefused(await client.open('C', { fail_on_uncommitted_rows: 'yes' }), 400, 'INVALID_REQUEST', /boolean/)
  assertRefused(await writer.write(1, { continuationToken: '' }), 400, 'INVALID_REQUEST', /continuationToken/)
  assertRefused(await writer.send('{\n'), 400, 'INVALID_REQUEST', /Line 1/)
  await writer.write(2)
  assert.deepEqual(ids(), [2])
})

test('malformed options are refused', async () => {
  await assert.rejects(startEmulator({ commitDelayMs: -1 }), /commitDelayMs must/)
  await assert.rejects(startEmulator({ rejectRow: 'all' }), /rejectRow must/)
})
