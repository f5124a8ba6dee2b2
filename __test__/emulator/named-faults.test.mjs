import assert from 'node:assert/strict'
import { test } from 'node:test'
import { steerElapsedTime } from './clock.mjs'
import { assertRefused, connect, ndjson, start, until } from './rest.mjs'
import { bodyOf, openWriter, startWriting } from './writer.mjs'

const REOPEN = 'ERR_CHANNEL_MUST_BE_REOPENED'
const health = (status) => [status.channel_status_code, status.last_committed_offset_token]

test('a late commit holds up later appends of its own channel only', async (t) => {
  const { emulator, client, writer, ids } = await startWriting(t)
  const other = await openWriter(client, 'OTHER')
  let nowMs = 0
  steerElapsedTime(t, () => nowMs)
  emulator.fault({ commitDelayMs: 50 })
  await writer.write(1)
  nowMs = 49
  await writer.write(2)
  await other.write(3)
  assert.deepEqual(ids(), [3])
  nowMs = 50
  await until(() => ids().length === 3)
  assert.deepEqual(ids(), [3, 1, 2])
})

test('a held commit is discarded by a reopen', async (t) => {
  const { emulator, client, writer, ids } = await startWriting(t)
  await writer.write(1)
  emulator.fault({ commitDelayMs: Infinity })
  await writer.write(2)
  await writer.write(3)
  await (await openWriter(client)).write(4)
  assert.deepEqual(ids(), [1, 4])
})

test('lost rows leave a channel that looks healthy and commits nothing until it is reopened', async (t) => {
  const { emulator, client, writer, ids } = await startWriting(t)
  const other = await openWriter(client, 'OTHER')
  await writer.write(1)
  emulator.fault({ commitDelayMs: Infinity })
  await writer.write(2)
  emulator.fault({ on: 'status', loseUncommitted: true })
  await writer.status()
  bodyOf(await writer.write(3))
  assert.deepEqual(health(await writer.status()), ['SUCCESS', '1'])

  await other.write(4)
  await (await openWriter(client, 'C', { fail_on_uncommitted_rows: true })).write(5)
  assert.deepEqual(ids(), [1, 4, 5])
})

for (const [stage, status] of Object.entries({ before: 409, after: 200 })) {
  test(`an invalidation ${stage} an append lasts until a reopen`, async (t) => {
    const { emulator, client, writer, ids } = await startWriting(t)
    emulator.fault({ invalidate: 'STALE_PIPE_CACHE', commitDelayMs: Infinity, stage })
    assert.equal((await writer.write(1)).status, status)
    assertRefused(await writer.write(2), 409, 'STALE_PIPE_CACHE')
    assert.deepEqual(health(await writer.status()), ['STALE_PIPE_CACHE', null])
    await (await openWriter(client, 'C', { fail_on_uncommitted_rows: true })).write(3)
    assert.deepEqual([ids(), health(await writer.status())], [[3], ['SUCCESS', '3']])
  })
}

test('a failover answers 410 for a while, moves the host, and invalidates every channel', async (t) => {
  const { emulator, client, writer, ids } = await startWriting(t)
  const other = await openWriter(client, 'OTHER')
  await writer.write(1)
  emulator.fault({ commitDelayMs: Infinity })
  await writer.write(2)
  let nowMs = 0
  steerElapsedTime(t, () => nowMs)
  emulator.fault({ failoverMs: 1000 })
  assert.equal((await other.write(3)).status, 410)

  const moved = await connect(emulator)
  assert.match(moved.hostname, /^127\.0\.0\.1:\d+$/)
  nowMs = 999
  assert.equal((await moved.open('C')).status, 410)
  nowMs = 1000
  assert.equal((await client.open('C')).status, 410)
  assert.equal((await client.append(ndjson({ id: 4 }))).status, 410)
  const { C, OTHER } = bodyOf(await moved.status('EVENTS-STREAMING', ['C', 'OTHER'])).channel_statuses
  assert.deepEqual([...health(C), ...health(OTHER)], [REOPEN, '1', REOPEN, null])
  await (await openWriter(moved, 'C', { fail_on_uncommitted_rows: true })).write(5)
  assert.deepEqual(ids(), [1, 5])
})

test('each failover retires the host before it, and close ends them all', async (t) => {
  const { emulator, writer } = await startWriting(t, { tls: true })
  emulator.fault({ failoverMs: 0, stage: 'after', times: 2 })
  bodyOf(await writer.write(1))
  const second = await connect(emulator)
  bodyOf(await second.append(ndjson({ id: 2 })))
  assert.equal((await second.open('C')).status, 410)
  const third = await connect(emulator)
  bodyOf(await third.open('C'))
  await emulator.close()
  await assert.rejects(third.open('C'), { code: 'ECONNREFUSED' })
})

test('a malformed channel fault throws when it is added', async (t) => {
  const emulator = await start(t)
  assert.throws(() => emulator.fault({ commitDelayMs: Number.NaN }), /commitDelayMs must/)
  assert.throws(() => emulator.fault({ failoverMs: Infinity }), /failoverMs must/)
  assert.throws(() => emulator.fault({ invalidate: true }), /invalidate must/)
})
