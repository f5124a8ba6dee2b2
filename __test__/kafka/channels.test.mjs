// Fan-outs, batch files and the user's own channel as a sink's target.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { fanOut } from 'snowfeed'
import { startFiles } from '../support/files.mjs'
import { MemoryCluster } from '../support/kafka.mjs'
import { captureLogs, emulate, range, rejection, until } from '../support/setup.mjs'
import { startMember, TABLE, TOPIC } from './support.mjs'

function clusterOf(messages) {
  const cluster = new MemoryCluster(TOPIC, 1)
  for (const id of range(messages)) cluster.produce(0, JSON.stringify({ id }))
  return cluster
}

const ownChannel = (append) => ({ appendJsonWithWait: append, appendRowsWithWait: append, initiateFlush() {} })
const rejectsTwo = { rejectRow: ({ id }) => (id === 2 ? 'No.' : undefined) }

test("a lasting error from the user's own channel stops the sink, and its text stays out of the log", async (t) => {
  const [logs, cluster, cause] = [captureLogs(t), clusterOf(3), new Error('duplicate key secret')]
  const target = () => ownChannel(async (json) => JSON.parse(json).id === 1 && Promise.reject(cause))
  const { sink } = await startMember(t, await emulate(t), cluster.consumer(), { target })
  const error = await rejection(sink.done)
  assert.deepEqual([error.cause, cluster.groupOffsets], [cause, [1]])
  assert.doesNotMatch([error.message, ...logs.map(({ message }) => message)].join(), /secret/)
  assert.match(logs[0].message, /A channel of your own failed/)
})

describe('side by side', { concurrency: true }, () => {
  test('a row is sent again only to the leg that failed, even in a nested fan-out', async (t) => {
    const [emulator, cluster, stored] = [await emulate(t), clusterOf(20), { inner: [], flaky: [] }]
    let attempts = 0
    const inner = ownChannel(async (json) => stored.inner.push(JSON.parse(json).id))
    const flaky = ownChannel(async (json) => {
      if (++attempts <= 40) throw Object.assign(new Error('Busy.'), { retryable: true })
      stored.flaky.push(JSON.parse(json).id)
    })
    const target = (connection) => fanOut({ table: connection.table(TABLE), nested: fanOut({ inner, flaky }) })
    await startMember(t, emulator, cluster.consumer(), { target })
    await until(() => cluster.groupOffsets[0] === 20)
    assert.deepEqual([emulator.rows(TABLE).length, stored], [20, { inner: range(20), flaky: range(20) }])
  })

  test("the user's own channel is given only so many rows while it answers none", async (t) => {
    const [cluster, answers] = [clusterOf(5000), []]
    const consumer = Object.assign(cluster.consumer(), { recordsPerFetch: 1000 })
    const own = ownChannel(() => new Promise((resolve) => answers.push(resolve)))
    await startMember(t, await emulate(t), consumer, { target: () => own })
    await until(() => cluster.groupOffsets[0] === 0)
    assert.equal(answers.length, 2000)
    own.appendJsonWithWait = async () => {}
    for (const answer of answers) answer()
    await until(() => cluster.groupOffsets[0] === 5000)
  })

  test('a file that loads in part is reported by its channel, and its good rows are not sent again', async (t) => {
    const [files, cluster] = [await startFiles(t, rejectsTwo), clusterOf(5)]
    const channel = await files.open({ maxAgeMs: 200 })
    await startMember(t, files.emulator, cluster.consumer(), { target: () => channel })
    await until(() => cluster.groupOffsets[0] === 5)
    assert.deepEqual(files.ids(), [0, 1, 3, 4])
    assert.equal((await rejection(channel.close())).serverCode, 'PARTIALLY_LOADED')
  })

  test('a rejected row that is alone in its file is a bad message', async (t) => {
    const [files, cluster, bad] = [await startFiles(t, rejectsTwo), clusterOf(0), []]
    const channel = await files.open({ maxAgeMs: 1 })
    cluster.produce(0, '{"id":2}')
    const onBadMessage = ({ serverCode }) => bad.push(serverCode)
    await startMember(t, files.emulator, cluster.consumer(), { target: () => channel, onBadMessage })
    await until(() => cluster.groupOffsets[0] === 1)
    assert.deepEqual(bad, ['LOAD_FAILED'])
  })

  test('a file of several rows that fails whole stops the sink, because good rows may be among them', async (t) => {
    const [files, cluster] = [await startFiles(t, { rejectRow: () => 'No.' }), clusterOf(2)]
    const channel = await files.open({ maxAgeMs: 200 })
    const { sink } = await startMember(t, files.emulator, cluster.consumer(), {
      target: () => channel,
      onBadMessage() {},
    })
    assert.deepEqual([(await rejection(sink.done)).serverCode, cluster.groupOffsets], ['LOAD_FAILED', [0]])
  })
})
