// What takes a sink minutes.
import './clock.mjs'
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { startFiles } from '../support/files.mjs'
import { MemoryCluster } from '../support/kafka.mjs'
import { captureLogs, emulate, range, rejection, until } from '../support/setup.mjs'
import { skip } from './clock.mjs'
import { busy, clusterOf, heldChannel, startMember, TABLE } from './support.mjs'

/** A sink that has read one message into a file, which only a close will send. */
async function startOnFiles(t, emulatorOptions, options) {
  const [files, cluster, read] = [await startFiles(t, emulatorOptions), clusterOf(1), []]
  const channel = await files.open()
  const toRow = ({ value }) => read.push(value) && value
  const { sink } = await startMember(t, files.emulator, cluster.consumer(), {
    target: () => channel,
    toRow,
    ...options,
  })
  await until(() => read.length > 0)
  return { sink, cluster }
}

test('a quiet channel that fails now and then does not stop the sink', async (t) => {
  captureLogs(t)
  const [emulator, cluster] = [await emulate(t), clusterOf(1)]
  const { sink } = await startMember(t, emulator, cluster.consumer())
  await until(() => cluster.groupOffsets[0] === 1)
  const failures = () => emulator.requests.filter(({ status }) => status === 400).length
  const afterElevenMinutes = () => {
    skip(11 * 60_000)
    return true
  }
  emulator.fault({
    when: afterElevenMinutes,
    status: 400,
    body: { code: 'STALE_CONTINUATION_TOKEN_SEQUENCER' },
    times: 7,
  })
  cluster.produce(0, '{"id":1}')
  await Promise.race([sink.done, until(() => cluster.groupOffsets[0] === 2)])
  assert.deepEqual([failures(), emulator.rows(TABLE).map(({ id }) => id)], [7, range(2)])
})

test('a close goes on without an onBadMessage that is waiting for that close', async (t) => {
  const calls = []
  const onBadMessage = () => calls.push(0) && sink.close()
  const { sink, cluster } = await startOnFiles(t, { rejectRow: () => 'No.' }, { onBadMessage })
  const closing = sink.close()
  await until(() => calls.length > 0)
  skip(11_000)
  await closing
  assert.deepEqual(cluster.groupOffsets, [0])
})

test('a close that goes on without toRow still rejects for a row that has failed', async (t) => {
  captureLogs(t)
  const [cluster, cause, answers] = [clusterOf(3), busy(), []]
  const own = heldChannel(answers)
  const toRow = ({ offset, value }) => (offset < 2 ? value : new Promise(() => {}))
  const { sink } = await startMember(t, await emulate(t), cluster.consumer(), { target: () => own, toRow })
  await until(() => answers.length === 2)
  answers[0].reject(cause)
  answers[1].resolve()
  skip(11_000)
  assert.deepEqual([(await rejection(sink.close())).cause, cluster.groupOffsets], [cause, [0]])
})

test("a call that waits for the close does not keep another partition's row from being sent again", async (t) => {
  captureLogs(t)
  const [cluster, answers, beats] = [new MemoryCluster('orders', 2), [], []]
  cluster.produce(0, '{}')
  const own = heldChannel(answers)
  let closing
  const onBadMessage = () => (closing = sink.close({ timeoutMs: 20_000 }))
  const { sink, consumer } = await startMember(t, await emulate(t), cluster.consumer(), {
    target: () => own,
    onBadMessage,
  })
  await until(() => answers.length === 1)
  cluster.produce(1, 'x')
  await until(() => closing !== undefined)
  // The topic counts as stalled after a second, which is 100 heartbeats.
  consumer.on('consumer:heartbeat:end', () => beats.push(0))
  await until(() => beats.length > 110)
  answers[0].reject(busy())
  await until(() => answers.length === 2)
  answers[1].resolve()
  await closing
  assert.deepEqual(cluster.groupOffsets, [1, 0])
})

test('time in which the broker is down does not count as time in which a topic is missing', async (t) => {
  captureLogs(t)
  const [cluster, reasons] = [clusterOf(0), ['Unknown topic orders.', 'Connection refused.', 'Unknown topic orders.']]
  const { sink, consumer } = await startMember(t, await emulate(t), cluster.consumer())
  const metadata = consumer.metadata.bind(consumer)
  consumer.metadata = async () => {
    if (reasons.length === 0) return metadata()
    skip(60_000)
    throw new Error(reasons.shift())
  }
  await until(() => reasons.length === 0)
  cluster.produce(0, '{}')
  await Promise.race([sink.done, until(() => cluster.groupOffsets[0] === 1)])
  await sink.close()
})

test('a close waits five minutes for batch files', async (t) => {
  for (const skippedMs of [290_000, 300_000]) {
    const { sink, cluster } = await startOnFiles(t)
    const closing = sink.close()
    await nextTurn()
    skip(skippedMs)
    if (skippedMs < 300_000) await closing
    else assert.equal((await rejection(closing)).errorCode, 'ChannelWaitForFlushTimeout')
    assert.deepEqual(cluster.groupOffsets, [skippedMs < 300_000 ? 1 : 0])
  }
})

test("a second close with no options leaves the first one's longer wait alone", async (t) => {
  const { sink, cluster } = await startOnFiles(t)
  const closing = Promise.all([sink.close({ timeoutMs: 3_600_000 }), sink.close()])
  await nextTurn()
  skip(600_000)
  await closing
  assert.deepEqual(cluster.groupOffsets, [1])
})
