// Outages, rivals and endings, against a real broker.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { connect as connectTo, createServer } from 'node:net'
import { test } from 'node:test'
import { connect } from 'snowfeed'
import { outage, range, rejection, until, watch } from '../support/setup.mjs'
import { heartbeatsOf, joinsOf, SESSION_MS, startBroker } from './kafka-broker.mjs'
import { numbered, sorted, TABLE, withEachClient } from './kafka-support.mjs'

const padded = (from, to, partition) =>
  range(to - from).map((index) => ({ partition, value: JSON.stringify({ id: from + index, pad: 'x'.repeat(500) }) }))
const countOf = (emulator, test) => emulator.requests.filter(test).length

/** A broker behind a relay that can be cut. */
async function brokerBehindRelay(t) {
  const sockets = new Set()
  let [broker, isCut] = [undefined, false]
  const relay = createServer((client) => {
    if (isCut) return client.resetAndDestroy()
    const upstream = connectTo(broker.port, '127.0.0.1')
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from.setNoDelay())
      from.on('error', () => {}).on('close', () => to.destroy())
      from.pipe(to)
    }
  })
  await once(relay.listen(0, '127.0.0.1'), 'listening')
  broker = await startBroker({ after: (kill) => relay.on('close', kill) }, { advertisedPort: relay.address().port })
  const cut = () => {
    isCut = true
    for (const socket of sockets) socket.destroy()
    return () => (isCut = false)
  }
  return { broker, cut, stopAfter: () => t.after(() => cut() && relay.close()) }
}

withEachClient('faults', (setUp, client) => {
  for (const kind of ['table', 'channel']) {
    test(`a ${kind}'s outage of several sessions causes no rebalance, and holds no more and more`, async (t) => {
      const it = await setUp(t, { partitions: 4, tuning: { maxBufferedBytes: 200_000 } })
      const end = outage(it.emulator)
      for (const partition of range(4)) await it.produce(padded(partition * 1000, partition * 1000 + 1000, partition))
      const { consumer } = await it.start(kind === 'table' ? {} : { target: it.connection.table(TABLE) })
      const joins = joinsOf(consumer)
      const heartbeats = heartbeatsOf(consumer)
      await until(() => heartbeats.length >= 6)
      const read = it.metric('messages_total')
      assert.ok(read > 0 && read < 400, `${read}`)
      await it.produce(padded(4000, 4100, 0))
      await until(() => it.metric('lag') === 4100)
      await until(() => heartbeats.length >= (2 * SESSION_MS) / 500)
      assert.equal(it.metric('messages_total'), read)
      assert.ok((await it.groupOffsets()).every((offset) => offset <= 0))
      end()
      await it.committed(1100, 1000, 1000, 1000)
      assert.deepEqual([sorted(it.ids()), joins, it.metric('lag')], [range(4100), [], 0])
    })

    test(`an outage that outlasts a ${kind}'s retries is ridden out`, async (t) => {
      const it = await setUp(t, { tuning: { retryTimeoutMs: 200 } })
      const sink = await it.start(kind === 'table' ? {} : { target: it.connection.table(TABLE) })
      await it.produce(numbered(0, 10))
      await it.committed(10)
      const end = it.emulator.fault({ on: ['append', 'open'], status: 503, times: Infinity })
      await it.produce(numbered(10, 20))
      await until(() => it.logs().length > 0)
      await it.produce(numbered(20, 30))
      const refused = countOf(it.emulator, ({ status }) => status === 503)
      await until(() => countOf(it.emulator, ({ status }) => status === 503) > refused + 4)
      assert.deepEqual(await it.groupOffsets(), [10])
      end()
      await it.committed(30)
      await sink.close()
      assert.deepEqual(kind === 'table' ? it.ids() : sorted(it.ids()), range(30))
    })

    test(`a close that times out on a ${kind} rejects, leaves the group, and loses nothing`, async (t) => {
      const it = await setUp(t)
      const options = kind === 'table' ? {} : { target: it.connection.table(TABLE) }
      const end = outage(it.emulator)
      await it.produce(numbered(0, 10))
      const sink = await it.start(options)
      await until(() => it.metric('messages_total') === 10)
      assert.equal((await rejection(sink.close({ timeoutMs: 100 }))).errorCode, 'ChannelWaitForFlushTimeout')
      await sink.close()
      assert.deepEqual([await it.members(), await it.groupOffsets()], [[], [0]])
      end()
      await it.start(options)
      await it.committed(10)
      assert.deepEqual(kind === 'table' ? it.ids() : sorted([...new Set(it.ids())]), range(10))
    })
  }

  test("one topic's stuck table does not hold up another topic", async (t) => {
    const it = await setUp(t, { tuning: { maxBufferedBytes: 200_000 } })
    const other = `${it.name}-other`
    await it.kafka.createTopic(other)
    const end = it.emulator.fault({ when: ({ path }) => path.includes('STUCK'), hang: true, times: Infinity })
    t.after(end)
    await it.produce(padded(0, 1000))
    await it.start({ topics: { [it.name]: 'DB.PUBLIC.STUCK', [other]: TABLE } })
    for (const round of range(3)) {
      await it.kafka.produce(other, padded(round * 100, round * 100 + 100))
      await it.landed(round * 100 + 100)
    }
    assert.deepEqual([it.ids(), it.ids('STUCK')], [range(300), []])
  })

  test('a topic that is deleted for good stops the sink, since it holds up the others', async (t) => {
    const it = await setUp(t)
    const other = `${it.name}-other`
    await it.kafka.createTopic(other)
    await it.produce(numbered(0, 1))
    const { done } = await it.start({ topics: { [it.name]: TABLE, [other]: TABLE } })
    await it.committed(1)
    await it.kafka.deleteTopic(other)
    const { errorCode, message } = await rejection(done)
    assert.equal(errorCode, 'KafkaError')
    assert.match(message, /-other has not existed for a minute/)
  })

  test('a sink that starts in an outage of the whole account shows its lag, and catches up', async (t) => {
    const it = await setUp(t)
    const end = it.emulator.fault({ on: 'all', status: 503, times: Infinity })
    await it.produce(numbered(0, 10))
    await it.start()
    await until(() => it.metric('lag') === 10)
    end()
    await it.committed(10)
    assert.deepEqual(it.ids(), range(10))
  })

  test('the owner takes its channel back from a stray writer, with no gap and no copy', async (t) => {
    const it = await setUp(t)
    await it.produce(numbered(0, 5))
    await it.start()
    await it.committed(5)
    it.emulator.fault({ commitDelayMs: Infinity })
    await it.produce(numbered(5, 10))
    await until(() => countOf(it.emulator, ({ kind, status }) => kind === 'append' && status === 200) === 2)
    const stray = connect({ properties: it.emulator.properties })
    t.after(() => stray.close())
    await stray.openChannel(TABLE, { name: it.channelName(), takeOver: true })
    await it.produce(numbered(10, 15))
    await it.committed(15)
    assert.deepEqual(it.ids(), range(15))
  })

  test('two groups with one name stop with a clear error, and copy nothing', async (t) => {
    const it = await setUp(t)
    const connection = connect({ properties: it.emulator.properties })
    t.after(() => connection.close())
    const sinks = [await it.start(), await it.start({ group: `${it.name}-other`, connection })]
    const ended = watch(Promise.race(sinks.map(({ done }) => done)))
    let produced = 0
    while (ended.state === 'pending') {
      await it.produce(numbered(produced, ++produced))
      await it.landed(produced)
    }
    assert.match(ended.error.message, /keeps failing. Check that no other group has a sink of this name/)
    assert.deepEqual(it.ids(), range(produced))
  })

  test('a member that joins takes its channels at once, and one that stays keeps its own', async (t) => {
    const it = await setUp(t, { partitions: 2 })
    const connection = connect({ properties: it.emulator.properties })
    const held = it.emulator.fault({ commitDelayMs: Infinity, times: 2 })
    await it.produce([...numbered(0, 5, { partition: 0 }), ...numbered(5, 10, { partition: 1 })])
    await it.start()
    await until(() => countOf(it.emulator, ({ kind, status }) => kind === 'append' && status === 200) === 2)
    held()
    await it.start({ connection })
    t.after(() => connection.close())
    await it.landed(5)
    assert.ok([range(5), range(10).slice(5)].some((ids) => String(ids) === String(it.ids())))
    assert.deepEqual(
      it.emulator.requests.filter(({ kind }) => kind === 'open').map(({ status }) => status),
      [200, 200, 200],
    )
  })

  test('a member that is cut off from its group never takes the channel back', async (t) => {
    const { broker, cut, stopAfter } = await brokerBehindRelay(t)
    const it = await setUp(t, { broker })
    stopAfter()
    await it.produce(numbered(0, 5))
    await it.start()
    await it.committed(5)
    const end = outage(it.emulator)
    await it.produce(numbered(5, 10))
    await until(() => countOf(it.emulator, ({ status }) => status === 503) > 0)
    const restore = cut()
    const owner = connect({ properties: it.emulator.properties })
    t.after(() => owner.close())
    const { channel } = await owner.openChannel(TABLE, { name: it.channelName(), takeOver: true })
    end()
    await until(() => it.logs().some((line) => line.includes('Another writer')))
    // The new owner's commits take the place of a clock.
    for (const id of range(10).slice(5)) await channel.appendRowWithWait({ id }, String(id))
    assert.equal(
      countOf(it.emulator, ({ kind }) => kind === 'open'),
      2,
    )
    restore()
    await until(() => it.produce(numbered(10, 15)).catch(() => false))
    await it.committed(15)
    assert.deepEqual(it.ids(), range(15))
  })

  test('a sink outlasts a broker that is away for longer than the session', async (t) => {
    const { broker, cut, stopAfter } = await brokerBehindRelay(t)
    const it = await setUp(t, { broker })
    stopAfter()
    await it.produce(numbered(0, 5))
    const sink = await it.start()
    await it.committed(5)
    const [restore, cutAtMs] = [cut(), performance.now()]
    await until(() => performance.now() > cutAtMs + 2 * SESSION_MS)
    restore()
    await until(() => it.produce(numbered(5, 10)).catch(() => false))
    await it.committed(10)
    await until(async () => (await it.members()).length === 1)
    await sink.close()
    assert.deepEqual(it.ids(), range(10))
  })

  test('a consumer that is closed under its sink ends it with an error', async (t) => {
    const it = await setUp(t)
    const { consumer, done } = await it.start()
    await (client === 'kafkajs' ? consumer.disconnect() : consumer.close(true))
    assert.match((await rejection(done)).message, /End a sink with its own close/)
  })

  if (client === 'kafkajs') {
    test('so does one that is only stopped', async (t) => {
      const it = await setUp(t)
      await it.produce(numbered(0, 1))
      const { consumer, done } = await it.start()
      await it.committed(1)
      await consumer.stop()
      assert.match((await rejection(done)).message, /End a sink with its own close/)
    })
  } else {
    test('partitions that are added to a topic are read', async (t) => {
      const it = await setUp(t, { partitions: 2 })
      const consumer = await it.newConsumer({ metadataMaxAge: 500 })
      // Nisshi cannot add a partition, so the second one is hidden at first.
      const hide = ({ topics }) => {
        const topic = topics.get(it.name)
        if (topic) topic.partitionsCount = topic.partitions.length = 1
      }
      consumer.on('client:metadata', hide)
      await it.produce([...numbered(0, 1, { partition: 0 }), ...numbered(1, 2, { partition: 1 })])
      await it.start({ consumer })
      await it.committed(1, -1)
      consumer.off('client:metadata', hide)
      await it.committed(1, 1)
      assert.deepEqual(it.ids(), [0, 1])
    })
  }

  test('a connection that is closed under its sink ends it with an error', async (t) => {
    const it = await setUp(t)
    await it.produce(numbered(0, 5))
    const { done } = await it.start()
    await it.committed(5)
    await it.connection.close()
    await it.produce(numbered(5, 6))
    assert.match((await rejection(done)).errorCode, /^Closed/)
    assert.deepEqual(await it.groupOffsets(), [5])
  })
})
