// Where a partition starts, and what happens when Kafka, the group and Snowflake disagree about it.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { connect } from 'snowfeed'
import { outage, range, rejection, until } from '../support/setup.mjs'
import { heartbeatsOf } from './kafka-broker.mjs'
import { idsFrom, numbered, TABLE, withEachClient } from './kafka-support.mjs'

/** Runs a sink until the group's offset is `offset`, and closes it. */
async function runTo(it, offset, options) {
  const sink = await it.start(options)
  await it.committed(offset)
  await sink.close()
}

async function withChannel(it, options, closeOptions) {
  const { channel, status } = await it.connection.openChannel(TABLE, { name: it.channelName(), ...options })
  await channel.close(closeOptions)
  return status.latestCommittedOffsetToken
}

/** The same ids as before would hide a message that was skipped, and the same times would hide the new topic. */
const newMessages = (count) => numbered(100, 100 + count, { timestamp: String(Date.now() + 1000) })

/** Nisshi does not fail the fetch under way, and KafkaJS looks twice only at a partition that was silent for a second. */
function quiet({ consumer }) {
  const heartbeats = heartbeatsOf(consumer)
  return until(() => heartbeats.length > 3)
}

withEachClient('offsets', (setUp, client) => {
  for (const groupOffset of [2, 8]) {
    test(`Snowflake's offset of 4 wins over the group's of ${groupOffset}`, async (t) => {
      const it = await setUp(t)
      await it.produce(numbered(0, 5))
      await runTo(it, 5)
      await it.produce(numbered(5, 10))
      await it.setGroupOffset(groupOffset)
      await runTo(it, 10)
      assert.deepEqual([it.ids(), it.logs()], [range(10), []])
    })
  }

  test('a group that is behind Snowflake catches up without a new message', async (t) => {
    const it = await setUp(t)
    await it.produce(numbered(0, 5))
    await runTo(it, 5)
    await it.setGroupOffset(1)
    await runTo(it, 5)
    assert.deepEqual(it.ids(), range(5))
  })

  test('the other client and another group carry on from the same channel', async (t) => {
    const it = await setUp(t)
    const times = [1_700_000_000_000, 1_790_000_000_000, 1]
    await it.produce(numbered(0, 3).map((message, index) => ({ ...message, timestamp: String(times[index]) })))
    await runTo(it, 3)
    assert.equal(await withChannel(it), '2:v1:1')
    await it.produce(numbered(3, 5))
    await it.start({ client: client === 'kafkajs' ? 'platformatic' : 'kafkajs', group: `${it.name}-other` })
    await it.landed(5)
    assert.deepEqual([it.ids(), it.logs()], [range(5), []])
  })

  test('a channel can be moved by hand, and an offset of an unknown form is refused', async (t) => {
    const it = await setUp(t)
    await it.produce(numbered(0, 2))
    await runTo(it, 2)
    await it.produce(numbered(2, 6))
    await withChannel(it, { offsetToken: '3' })
    await runTo(it, 6)
    assert.deepEqual(it.ids(), [0, 1, 4, 5])
    await withChannel(it, { offsetToken: '5:v2:0' })
    assert.match((await rejection(it.start().then(({ done }) => done))).message, /offset of an unknown form/)
  })

  test("a channel that has expired starts from the group's offset, and says so", async (t) => {
    const it = await setUp(t)
    await it.produce(numbered(0, 5))
    await runTo(it, 5)
    await withChannel(it, {}, { drop: true })
    await it.produce(numbered(5, 8))
    await runTo(it, 8)
    assert.deepEqual(it.ids(), range(8))
    assert.match(it.logs().join('\n'), /^warn: The channel \w+ has no offset, .* starts at offset 5,.* expired[^\n]*$/)
  })

  test('a channel that expires under a running sink loses and copies nothing', async (t) => {
    const it = await setUp(t)
    await it.produce(numbered(0, 5))
    await it.start()
    await it.committed(5)
    const other = connect({ properties: it.emulator.properties })
    await withChannel({ ...it, connection: other }, {}, { drop: true })
    await other.close()
    await it.produce(numbered(5, 8))
    await it.committed(8)
    assert.deepEqual(it.ids(), range(8))
    assert.match(it.logs().at(-1), /has no offset, .* starts at offset 5,/)
  })

  for (const kind of ['table', 'channel']) {
    const options = (it) => (kind === 'table' ? {} : { target: it.connection.table(TABLE) })

    test(`messages that retention deleted before they reached a ${kind} are reported, and the rest land`, async (t) => {
      const it = await setUp(t)
      await it.produce(numbered(0, 3))
      await runTo(it, 3, options(it))
      await it.produce(numbered(3, 7))
      await it.produce(numbered(7, 9))
      await it.kafka.deleteBefore(it.name, 7)
      const sink = await it.start(options(it))
      await it.committed(9)
      const isBlind = kind === 'channel' && client === 'kafkajs'
      const report = isBlind ? /was out of range.*their rows are lost/ : /deleted offsets 3 to 6 of topic.*are lost/
      assert.match(it.logs().join('\n'), report)
      assert.deepEqual([it.logs().length, it.logs()[0].slice(0, 5), it.metric('losses_total')], [1, 'error', 1])
      const error = await rejection(sink.close())
      assert.deepEqual([error.errorCode, await rejection(sink.done)], ['KafkaError', error])
      assert.deepEqual(it.ids(), [0, 1, 2, 7, 8])
    })

    test(`messages that retention deleted after they reached a ${kind} raise no alarm`, async (t) => {
      const it = await setUp(t)
      await it.produce(numbered(0, 3))
      await runTo(it, 3, options(it))
      await it.kafka.deleteBefore(it.name, 3)
      const sink = await it.start(options(it))
      const commits = []
      if (client === 'kafkajs' && kind === 'table') {
        // KafkaJS throws the group's offset away when the last message turns out to be gone.
        sink.consumer.on(sink.consumer.events.COMMIT_OFFSETS, (event) => commits.push(event))
        await until(() => commits.length > 0)
      }
      await it.committed(3)
      await it.produce(numbered(3, 5))
      await it.committed(5)
      await sink.close()
      assert.deepEqual([it.ids(), it.logs()], [range(5), []])
    })

    test(`retention that overtakes a ${kind} in an outage is reported before the outage ends`, async (t) => {
      const it = await setUp(t, { tuning: { maxBufferedBytes: 5000 } })
      const end = outage(it.emulator)
      await it.produce(numbered(0, 1000))
      await it.start(options(it))
      await until(() => it.emulator.requests.filter(({ status }) => status === 503).length > 5)
      await it.produce(numbered(1000, 1010))
      await it.produce(numbered(1010, 1020))
      await it.kafka.deleteBefore(it.name, 1010)
      await until(() => it.metric('losses_total') === 1)
      end()
      await it.committed(1020)
      assert.match(it.logs().join('\n'), /deleted offsets 1000 to 1009 /)
      assert.deepEqual(new Set(it.ids()), new Set([...range(1000), ...idsFrom(1010, 1020)]))
    })
  }

  for (const [count, likeKafka] of [[2], [2, true], [5], [9]]) {
    const title = `a topic made anew with ${count} messages in place of 5${likeKafka ? ', and a broker that says so,' : ''}`
    test(`${title} stops the sink, and a new name loads it`, async (t) => {
      const it = await setUp(t, { likeKafka })
      await it.produce(numbered(0, 5))
      await runTo(it, 5)
      await it.replaceTopic(newMessages(count))
      const error = await rejection(it.start().then(({ done }) => done))
      assert.equal(error.errorCode, 'KafkaError')
      assert.match(error.message, /has got to offset 4 of topic .* made anew.* new name/)
      assert.deepEqual(it.ids(), range(5))
      await runTo(it, count, { name: `${it.name}-2` })
      assert.deepEqual(it.ids(), [...range(5), ...idsFrom(100, 100 + count)])
    })

    test(`${title} under a running sink stops it`, async (t) => {
      const it = await setUp(t, { likeKafka })
      await it.produce(numbered(0, 5))
      const sink = await it.start()
      await it.committed(5)
      await quiet(sink)
      await it.replaceTopic(newMessages(count))
      assert.match((await rejection(sink.done)).message, /made anew/)
      assert.deepEqual(it.ids(), range(5))
    })

    test(`${title} is read from its start into an unordered channel`, async (t) => {
      const it = await setUp(t, { likeKafka })
      await it.produce(numbered(0, 5))
      const sink = await it.start({ target: it.connection.table(TABLE) })
      await it.committed(5)
      await quiet(sink)
      await it.replaceTopic(newMessages(count))
      // On Nisshi, a shorter topic takes about a minute to notice.
      await until(() => it.ids().length >= 5 + count, 120_000)
      await sink.close()
      assert.deepEqual(it.ids(), [...range(5), ...idsFrom(100, 100 + count)])
      assert.deepEqual(await it.groupOffsets(), [count])
      assert.match(it.logs().join('\n'), /made anew.* again from its oldest message/)
    })
  }
})
