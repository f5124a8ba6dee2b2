// Fan-outs, batch files and the user's own channel as a sink's target.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay, setImmediate as nextTurn } from 'node:timers/promises'
import { fanOut } from 'snowfeed'
import { startFiles } from '../support/files.mjs'
import { captureLogs, emulate, range, rejection, until, watch } from '../support/setup.mjs'
import { busy, clusterOf, heldChannel, ownChannel, startMember, TABLE } from './support.mjs'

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
      if (++attempts <= 40) throw busy()
      stored.flaky.push(JSON.parse(json).id)
    })
    const target = (connection) => fanOut({ table: connection.table(TABLE), nested: fanOut({ inner, flaky }) })
    await startMember(t, emulator, cluster.consumer(), { target })
    await until(() => cluster.groupOffsets[0] === 20)
    // Retries keep no order.
    stored.flaky.sort((a, b) => a - b)
    assert.deepEqual([emulator.rows(TABLE).length, stored], [20, { inner: range(20), flaky: range(20) }])
  })

  test("the user's own channel is given only so many rows while it answers none", async (t) => {
    const [cluster, answers] = [clusterOf(15_000), []]
    const consumer = Object.assign(cluster.consumer(), { recordsPerFetch: 1000 })
    const own = heldChannel(answers)
    await startMember(t, await emulate(t), consumer, { target: () => own })
    await until(() => cluster.groupOffsets[0] === 0 && answers.length >= 10_000)
    // Only the passing of time can show that no more rows come.
    await delay(300)
    assert.equal(answers.length, 10_000)
    own.appendJsonWithWait = async () => {}
    for (const { resolve } of answers) resolve()
    await until(() => cluster.groupOffsets[0] === 15_000)
  })

  test("the user's own channel does not make the files beside it small", async (t) => {
    const [files, cluster, stored] = [await startFiles(t), clusterOf(25_000), []]
    const [channel, own] = [await files.open(), ownChannel(async (json) => stored.push(json))]
    const consumer = Object.assign(cluster.consumer(), { recordsPerFetch: 5000 })
    const { sink } = await startMember(t, files.emulator, consumer, { target: () => fanOut({ channel, own }) })
    await until(() => stored.length === 25_000)
    await sink.close()
    assert.deepEqual([files.uploads.length, cluster.groupOffsets], [1, [25_000]])
  })

  test("the user's own channel never gets a bad message, alone or beside a table", async (t) => {
    for (const isAlone of [true, false]) {
      const [cluster, stored, bad] = [clusterOf(1), [], []]
      for (const value of ['garbage', '[1,2]', '', '{"id":1}']) cluster.produce(0, value)
      const own = ownChannel(async (json) => stored.push(JSON.parse(json).id))
      const target = (connection) => (isAlone ? own : fanOut({ table: connection.table(TABLE), own }))
      const onBadMessage = (_, { offset }) => bad.push(offset)
      await startMember(t, await emulate(t), cluster.consumer(), { target, onBadMessage })
      await until(() => cluster.groupOffsets[0] === 5)
      assert.deepEqual({ stored, bad }, { stored: [0, 1], bad: [1, 2, 3] })
    }
  })

  test("the user's own channel gets no byte order mark, in bytes or in text", async (t) => {
    for (const toRow of [undefined, ({ value }) => value.toString()]) {
      const [cluster, stored] = [clusterOf(0), []]
      cluster.produce(0, '\ufeff{"id":0}')
      const own = ownChannel(async (json) => stored.push(String(json)))
      await startMember(t, await emulate(t), cluster.consumer(), { target: () => own, toRow })
      await until(() => cluster.groupOffsets[0] === 1)
      assert.deepEqual(stored, ['{"id":0}'])
    }
  })

  test('a retryable error that is thrown counts as one that rejects, alone or beside a table', async (t) => {
    for (const isAlone of [true, false]) {
      const [emulator, cluster, stored] = [await emulate(t), clusterOf(3), []]
      let failures = 0
      const own = ownChannel((json) => {
        if (JSON.parse(json).id === 1 && ++failures <= 2) throw busy()
        return Promise.resolve(stored.push(JSON.parse(json).id))
      })
      const target = (connection) => (isAlone ? own : fanOut({ table: connection.table(TABLE), own }))
      const { sink } = await startMember(t, emulator, cluster.consumer(), { target })
      await Promise.race([sink.done, until(() => cluster.groupOffsets[0] === 3)])
      assert.deepEqual([stored.toSorted(), emulator.rows(TABLE).length], [range(3), isAlone ? 0 : 3])
    }
  })

  test('close flushes a channel again when only some of the rows that it sent again have failed', async (t) => {
    const [cluster, stored, held, attempts] = [clusterOf(3), [], [], [0, 0, 0]]
    const own = ownChannel(async (json) => {
      const { id } = JSON.parse(json)
      const attempt = ++attempts[id]
      if (attempt !== 2 || id !== 1) await new Promise((resolve) => held.push(resolve))
      if (attempt === 1 || (attempt === 2 && id === 1)) throw busy()
      stored.push(id)
    })
    own.initiateFlush = () => held.splice(0).map((resolve) => resolve())
    const toRow = ({ value }) => nextTurn(value)
    const { sink } = await startMember(t, await emulate(t), cluster.consumer(), { target: () => own, toRow })
    await until(() => held.length === 3)
    await sink.close({ timeoutMs: 20_000 })
    assert.deepEqual([stored.toSorted(), cluster.groupOffsets], [range(3), [3]])
  })

  for (const toRow of [undefined, async ({ value }) => value]) {
    test(`close sends a row again that fails meanwhile${toRow ? ', through an async toRow' : ''}`, async (t) => {
      const [cluster, stored, answers] = [clusterOf(100), [], []]
      const own = heldChannel(answers)
      const { sink } = await startMember(t, await emulate(t), cluster.consumer(), { target: () => own, toRow })
      await until(() => answers.length === 100)
      const closing = sink.close()
      let failures = 0
      own.appendJsonWithWait = async (json) => {
        if (JSON.parse(json).id === 1 && ++failures <= 2) throw busy()
        stored.push(JSON.parse(json).id)
      }
      for (const { json, resolve, reject } of answers) own.appendJsonWithWait(json).then(resolve, reject)
      await closing
      assert.deepEqual([stored.toSorted((a, b) => a - b), cluster.groupOffsets], [range(100), [100]])
    })
  }

  test('a close that cannot get a row stored in time rejects with its failure', async (t) => {
    const [cluster, cause] = [clusterOf(3), busy()]
    const target = () => ownChannel(async (json) => JSON.parse(json).id === 1 && Promise.reject(cause))
    const { sink } = await startMember(t, await emulate(t), cluster.consumer(), { target })
    await until(() => cluster.groupOffsets[0] === 1)
    assert.equal((await rejection(sink.close({ timeoutMs: 50 }))).cause, cause)
  })

  test('a row that is refused during a close is passed on, though toRow was under way', async (t) => {
    const [files, cluster, bad] = [await startFiles(t, rejectsTwo), clusterOf(0), []]
    for (const id of [2, 3]) cluster.produce(0, JSON.stringify({ id }))
    let answer
    const channel = await files.open()
    const { sink } = await startMember(t, files.emulator, cluster.consumer(), {
      target: () => channel,
      toRow: ({ offset, value }) => (offset === 0 ? value : new Promise((resolve) => (answer = resolve))),
      onBadMessage: (_, { offset }) => bad.push(offset),
    })
    await until(() => answer)
    const closing = watch(sink.close())
    await channel.waitForFlush().catch(() => {})
    answer(null)
    await until(() => closing.state === 'resolved')
    assert.deepEqual([bad, cluster.groupOffsets], [[0], [1]])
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
