// Messages a second from a real broker: into Named channels, and with the same consumer discarding them.
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { connect } from 'snowfeed'
import { startKafkaSink } from 'snowfeed/kafka'
import { administer, newConsumer, startBroker } from '../../__test__/peers/kafka-broker.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'

const [TOPIC, PARTITIONS, MESSAGES_PER_BATCH] = ['readings', 48, 1000]
const WINDOW = [0.2, 0.85]
const UNTIL_EXIT = { after: (cleanUp) => process.on('exit', cleanUp) }

/** Each starts to read, calls `count` with every so many messages that it is done with, and gives a way to stop. */
const READERS = {
  async kafkajs(consumer, count) {
    await consumer.connect()
    await consumer.subscribe({ topics: [TOPIC], fromBeginning: true })
    await consumer.run({ autoCommit: false, eachBatch: async ({ batch }) => count(batch.messages.length) })
    return () => consumer.disconnect()
  },
  async platformatic(consumer, count) {
    const stream = await consumer.consume({ topics: [TOPIC], mode: 'earliest', autocommit: false })
    stream.on('data', () => count(1))
    return () => consumer.close(true)
  },
  async sink(consumer, count, { maxBufferedBytes, toRow }) {
    const connection = connect({ properties: (await startSink()).properties, maxBufferedBytes })
    const onRequest = ({ rows, status }) => status === 200 && count(rows)
    subscribe('snowfeed:request', onRequest)
    const topics = { [TOPIC]: 'DB.PUBLIC.EVENTS' }
    const sink = await startKafkaSink({ consumer, name: 'benchmark', topics, connection, toRow })
    return async () => {
      await sink.close({ waitForFlush: false })
      await connection.close()
      unsubscribe('snowfeed:request', onRequest)
    }
  },
}

async function fill(address, rounds, pool) {
  const kafka = await administer(address)
  await kafka.createTopic(TOPIC, PARTITIONS)
  for (let batch = 0; batch < rounds * PARTITIONS; batch++) {
    const message = () => ({ partition: batch % PARTITIONS, value: JSON.stringify(pool.next()) })
    await kafka.produce(TOPIC, Array.from({ length: MESSAGES_PER_BATCH }, message))
  }
  await kafka.end()
  return rounds * PARTITIONS * MESSAGES_PER_BATCH
}

/** The rate over the middle of the topic, so that neither the join nor the last commit counts, and no buffer hides work. */
async function measure(reader, consumer, messages, options) {
  const marks = []
  let [done, end] = [0, undefined]
  const ended = new Promise((resolve) => (end = resolve))
  const count = (more) => {
    done += more
    if (marks.length < 2 && done >= messages * WINDOW[marks.length]) marks.push({ done, atMs: performance.now() })
    if (done >= messages) end()
  }
  const stop = await READERS[reader](consumer, count, options)
  await ended
  await stop()
  const [first, last] = marks
  return ((last.done - first.done) * 1000) / (last.atMs - first.atMs)
}

export default async function kafka({ client, rounds, ...options }) {
  const { address } = await startBroker(UNTIL_EXIT)
  const messages = await fill(address, rounds, buildPool('sensor', options))
  const runs = {
    warmUp: [client],
    discarded: [client],
    usual: ['sink', {}],
    roomy: ['sink', { maxBufferedBytes: 2 ** 28 }],
    parsed: ['sink', { maxBufferedBytes: 2 ** 28, toRow: ({ value }) => JSON.parse(value) }],
  }
  const rates = {}
  for (const [name, [reader, settings]] of Object.entries(runs)) {
    rates[name] = await measure(reader, await newConsumer(client, address, name), messages, settings)
  }
  return rates
}
