// A topic that is made anew while an unordered channel still has business with the old one.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { startFiles } from '../support/files.mjs'
import { captureLogs, emulate, range, rejection, until } from '../support/setup.mjs'
import { busy, clusterOf, heldChannel, ownChannel, startMember } from './support.mjs'

const NEW_IDS = range(9).map((index) => 100 + index)

function remake({ consumer }) {
  consumer.cluster.replaceTopic()
  for (const id of NEW_IDS) consumer.cluster.produce(0, JSON.stringify({ id }))
  consumer.assign([0])
}

test('a bad message of the old topic does not hide the new one at its offset', async (t) => {
  captureLogs(t)
  const [cluster, stored] = [clusterOf(2), []]
  cluster.produce(0, 'x')
  let answer
  const own = ownChannel(async (json) => stored.push(JSON.parse(json).id))
  const onBadMessage = () => new Promise((resolve) => (answer = resolve))
  const member = await startMember(t, await emulate(t), cluster.consumer(), { target: () => own, onBadMessage })
  await until(() => answer && cluster.groupOffsets[0] === 2)
  remake(member)
  await until(() => cluster.groupOffsets[0] === 0)
  answer()
  await until(() => cluster.groupOffsets[0] === 9)
  assert.deepEqual(stored, [0, 1, ...NEW_IDS])
})

for (const failing of [undefined, 3]) {
  test(`a close before the old rows ${failing ? 'have failed' : 'are stored'} leaves the group at the start`, async (t) => {
    const [logs, cluster, answers] = [captureLogs(t), clusterOf(5), []]
    const own = heldChannel(answers)
    const member = await startMember(t, await emulate(t), cluster.consumer(), { target: () => own })
    await until(() => answers.length === 5)
    answers[0].resolve()
    await until(() => cluster.groupOffsets[0] === 1)
    remake(member)
    await until(() => logs.some(({ message }) => /made anew/.test(message)))
    const closing = member.sink.close({ timeoutMs: 10_000 })
    for (const [id, { resolve, reject }] of answers.entries()) (id === failing ? reject : resolve)(busy())
    if (failing) assert.match((await rejection(closing)).message, /not all from offset 3 on were stored/)
    else await closing
    assert.deepEqual(cluster.groupOffsets, [0])
  })
}

test("the old topic's batch file is sent at once, so that the new topic need not wait for it", async (t) => {
  captureLogs(t)
  const [files, cluster, read] = [await startFiles(t), clusterOf(5), []]
  const channel = await files.open({ maxAgeMs: 3_600_000 })
  const toRow = ({ value }) => read.push(value) && value
  const member = await startMember(t, files.emulator, cluster.consumer(), { target: () => channel, toRow })
  await until(() => read.length === 5)
  remake(member)
  await until(() => read.length === 14)
  await member.sink.close()
  assert.deepEqual([files.ids(), cluster.groupOffsets], [[...range(5), ...NEW_IDS], [9]])
})

test('a new message does not pass for an old one whose row is being sent again', async (t) => {
  captureLogs(t)
  const [cluster, stored] = [clusterOf(5), []]
  const own = ownChannel(async (json) => {
    const { id } = JSON.parse(json)
    if (id === 3 || id === 4) throw busy()
    stored.push(id)
  })
  const member = await startMember(t, await emulate(t), cluster.consumer(), { target: () => own })
  await until(() => cluster.groupOffsets[0] === 3)
  remake(member)
  await until(() => cluster.groupOffsets[0] === 9)
  assert.deepEqual(stored, [0, 1, 2, ...NEW_IDS])
  assert.match((await rejection(member.sink.close())).message, /not all from offset 3 on were stored/)
})
