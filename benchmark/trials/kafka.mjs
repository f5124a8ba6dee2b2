// Messages a second from a real broker into Named channels, beside each end alone: the consumer, and the channels.
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { connect } from 'snowfeed'
import { startKafkaSink } from 'snowfeed/kafka'
import { administer, newConsumer, startBroker } from '../../__test__/peers/kafka-broker.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'

const [TOPIC, TABLE, PARTITIONS, MESSAGES_PER_BATCH] = ['readings', 'DB.PUBLIC.EVENTS', 48, 1000]
const WINDOW = [0.2, 0.85]
const UNTIL_EXIT = { after: (cleanUp) => process.on('exit', cleanUp) }

/** A connection that calls `count` with the rows of each request that the server accepts. */
async function countingConnection(count, maxBufferedBytes) {
  const connection = connect({ properties: (await startSink()).properties, maxBufferedBytes })
  const onRequest = ({ rows, status }) => status === 200 && count(rows)
  subscribe('snowfeed:request', onRequest)
  const end = () => {
    unsubscribe('snowfeed:request', onRequest)
    return connection.close()
  }
  return { connection, end }
}

async function appendInTurn(channels, messages, pool) {
  for (let batch = 0; batch < messages / MESSAGES_PER_BATCH; batch++) {
    const [channel, rows] = [channels[batch % PARTITIONS], Array.from({ length: MESSAGES_PER_BATCH }, pool.next)]
    for (;;) {
      try {
        channel.appendRows(rows, null, String(batch))
        break
      } catch (error) {
        if (error.errorCode !== 'ReceiverSaturated') throw error
        await channel.waitForCapacity()
      }
    }
    await nextTurn()
  }
}

/** Each starts to work, calls `count` with every so many messages that it is done with, and gives a way to stop. */
const CONTESTANTS = {
  async kafkajs(count, { consumer }) {
    await consumer.connect()
    await consumer.subscribe({ topics: [TOPIC], fromBeginning: true })
    await consumer.run({ autoCommit: false, eachBatch: async ({ batch }) => count(batch.messages.length) })
    return () => consumer.disconnect()
  },
  async platformatic(count, { consumer }) {
    const stream = await consumer.consume({ topics: [TOPIC], mode: 'earliest', autocommit: false })
    stream.on('data', () => count(1))
    return () => consumer.close(true)
  },
  async channels(count, { messages, pool }) {
    const { connection, end } = await countingConnection(count)
    const open = async (_, index) => (await connection.openChannel(TABLE, { name: `P${index}` })).channel
    await appendInTurn(await Promise.all(Array.from({ length: PARTITIONS }, open)), messages, pool)
    return end
  },
  async sink(count, { consumer, maxBufferedBytes, toRow }) {
    const { connection, end } = await countingConnection(count, maxBufferedBytes)
    const sink = await startKafkaSink({ consumer, name: 'benchmark', topics: { [TOPIC]: TABLE }, connection, toRow })
    return () => sink.close({ waitForFlush: false }).then(end)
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
async function measure(contestant, messages, settings) {
  const marks = []
  let [done, end] = [0, undefined]
  const ended = new Promise((resolve) => (end = resolve))
  const count = (more) => {
    done += more
    if (marks.length < 2 && done >= messages * WINDOW[marks.length]) marks.push({ done, atMs: performance.now() })
    if (done >= messages) end()
  }
  const stop = await CONTESTANTS[contestant](count, { messages, ...settings })
  await ended
  await stop()
  const [first, last] = marks
  return ((last.done - first.done) * 1000) / (last.atMs - first.atMs)
}

export default async function kafka({ client, rounds, ...options }) {
  const { address } = await startBroker(UNTIL_EXIT)
  const pool = buildPool('sensor', options)
  const messages = await fill(address, rounds, pool)
  const runs = {
    warmUp: [client],
    discarded: [client],
    usual: ['sink', {}],
    roomy: ['sink', { maxBufferedBytes: 2 ** 28 }],
    parsed: ['sink', { maxBufferedBytes: 2 ** 28, toRow: ({ value }) => JSON.parse(value) }],
  }
  const rates = {}
  for (const [name, [contestant, settings]] of Object.entries(runs)) {
    const consumer = await newConsumer(client, address, name)
    rates[name] = await measure(contestant, messages, { consumer, ...settings })
  }
  return { ...rates, channelsAlone: await measure('channels', messages, { pool }) }
}
