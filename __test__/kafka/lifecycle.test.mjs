// What a cluster or the user's code can do that the real broker of ../peers cannot be made to.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setLogger } from 'snowfeed'
import { emulate, outage, range, rejection, until, watch } from '../support/setup.mjs'
import { clusterOf, startMember, TABLE, TOPIC } from './support.mjs'

const logs = []
setLogger(({ message }) => logs.push(message))

async function setUp(t, messages, emulatorOptions) {
  const [emulator, cluster] = [await emulate(t, emulatorOptions), clusterOf(messages)]
  return { emulator, cluster, consumer: cluster.consumer(), ids: () => emulator.rows(TABLE).map(({ id }) => id) }
}

describe('a sink', { concurrency: true, timeout: 120_000 }, () => {
  test("waits for the group's offset, even if it is assigned again meanwhile", async (t) => {
    const { emulator, cluster, consumer, ids } = await setUp(t, 5)
    cluster.groupOffsets[0] = 3
    const [tell, beats] = [consumer.listCommittedOffsets.bind(consumer), []]
    consumer.on('consumer:heartbeat:end', () => beats.push(0))
    consumer.listCommittedOffsets = () => until(() => beats.length > 20).then(tell)
    await startMember(t, emulator, consumer)
    consumer.assign([0])
    await until(() => cluster.groupOffsets[0] === 5)
    assert.deepEqual(ids(), [3, 4])
  })

  test('does not take a new leader that is behind for a new topic', async (t) => {
    const { emulator, cluster, consumer, ids } = await setUp(t, 6)
    // After a backfill, the oldest message is newer than the last.
    cluster.logs[0].records[5].timestamp = 1
    const first = await startMember(t, emulator, consumer)
    await until(() => ids().length === 6)
    await first.sink.close()
    const [log, second] = [cluster.logs[0], cluster.consumer()]
    cluster.logs[0] = { end: 5, records: log.records.slice(0, 5) }
    const fetch = second.fetch.bind(second)
    second.fetch = (request) => {
      const answer = fetch(request)
      if (request.topics[0].partitions[0].fetchOffset === 0n) cluster.logs[0] = log
      return answer
    }
    const { sink } = await startMember(t, emulator, second)
    await until(() => cluster.logs[0] === log)
    cluster.produce(0, '{"id":6}')
    await Promise.race([sink.done, until(() => cluster.groupOffsets[0] === 7)])
    assert.deepEqual(ids(), range(7))
  })

  test("goes on when the consumer's metadata has a hole for a while", async (t) => {
    const { emulator, cluster, consumer } = await setUp(t, 1)
    await startMember(t, emulator, consumer)
    const metadata = consumer.metadata.bind(consumer)
    let calls = 0
    consumer.metadata = async () => (++calls <= 2 ? { topics: new Map([[TOPIC, undefined]]) } : metadata())
    await until(() => calls > 1)
    cluster.produce(0, '{}')
    await until(() => cluster.groupOffsets[0] === 2)
  })

  test('joins again when a commit has left the consumer without heartbeats', async (t) => {
    const { emulator, cluster, consumer } = await setUp(t, 1)
    consumer.isActive = () => !consumer.isOut
    consumer.joinGroup = async () => consumer.assign([0])
    await startMember(t, emulator, consumer)
    consumer.isOut = true
    consumer.on('consumer:group:join', () => cluster.produce(0, '{}'))
    await until(() => cluster.groupOffsets[0] === 2)
  })

  test('stops if the consumer cannot follow a coordinator that has moved', async (t) => {
    const { emulator, consumer } = await setUp(t, 0)
    consumer.isActive = () => false
    consumer.joinGroup = () => Promise.reject({ errors: [{ apiId: 'NOT_COORDINATOR', message: 'Not here.' }] })
    const { sink } = await startMember(t, emulator, consumer)
    consumer.emit('consumer:heartbeat:error')
    assert.match((await rejection(sink.done)).message, /cannot reach its group's coordinator.*Not here/)
  })

  test('says which message a function that never answers is holding up', async (t) => {
    const { emulator, consumer } = await setUp(t, 3)
    await startMember(t, emulator, consumer, {
      toRow: ({ offset, value }) => (offset < 2 ? value : new Promise(() => {})),
    })
    await until(() => logs.some((message) => /^toRow has not answered .* partition 0, offset 2\./.test(message)))
  })

  test('passes a bad message on once, though its channel is opened again', async (t) => {
    const { emulator, cluster, consumer, ids } = await setUp(t, 2)
    const bad = []
    cluster.produce(0, 'x')
    emulator.fault({ status: 400, body: { code: 'STALE_CONTINUATION_TOKEN_SEQUENCER' } })
    await startMember(t, emulator, consumer, { onBadMessage: (_, { offset }) => bad.push(offset) })
    await until(() => cluster.groupOffsets[0] === 3)
    assert.deepEqual([ids(), bad], [[0, 1], [2]])
  })

  test('that is stopping in an outage can be hurried by close', async (t) => {
    const { emulator, cluster, consumer } = await setUp(t, 2)
    cluster.produce(0, 'x')
    outage(emulator)
    const { sink } = await startMember(t, emulator, consumer)
    const done = watch(sink.done)
    await until(() => emulator.requests.some(({ status }) => status === 503))
    assert.equal(done.state, 'pending')
    const closing = watch(sink.close({ timeoutMs: 10 }))
    await until(() => closing.state === 'resolved')
    assert.match(done.error.message, /offset 2 is bad. Its text is not valid JSON/)
    assert.deepEqual([consumer.closed, cluster.groupOffsets], [true, [0]])
  })

  test('can be closed from within onBadMessage, and by await using', async (t) => {
    const { emulator, cluster, consumer, ids } = await setUp(t, 1)
    const { sink } = await startMember(t, emulator, consumer, { onBadMessage: () => sink[Symbol.asyncDispose]() })
    cluster.produce(0, 'x')
    await sink.done
    assert.deepEqual([ids(), cluster.groupOffsets], [[0], [1]])
  })
})
