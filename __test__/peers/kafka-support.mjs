// One broker for a file of tests, which run side by side, each with a topic, a group and an emulator of its own.
import { after, before, describe } from 'node:test'
import { connect, setLogger } from 'snowfeed'
import { startKafkaSink } from 'snowfeed/kafka'
import { samples } from '../support/metrics.mjs'
import { emulate, range, until } from '../support/setup.mjs'
import { administer, CLIENTS, newConsumer, reasonToSkipKafka, startBroker } from './kafka-broker.mjs'
import { actLikeKafka } from './kafka-features.mjs'

export const TABLE = 'DB.PUBLIC.EVENTS'

const records = []
setLogger((record) => records.push(record))
let topics = 0

/** Messages with the values `{"id":from}` and so on. */
export const numbered = (from, to, more) =>
  range(to - from).map((index) => ({ value: JSON.stringify({ id: from + index }), ...more }))

export const idsFrom = (from, to) => range(to - from).map((index) => from + index)

export const sorted = (ids) => ids.toSorted((a, b) => a - b)

/** Runs `define` for each client. It gets a function that sets a test up. */
export function withEachClient(title, define) {
  describe(title, { concurrency: true, skip: reasonToSkipKafka() }, () => {
    const cleanUps = []
    let broker
    before(async () => {
      broker = await startBroker({ after: (cleanUp) => cleanUps.push(cleanUp) })
    })
    after(() => cleanUps.map((cleanUp) => cleanUp()))
    for (const client of CLIENTS) {
      describe(client, { concurrency: true, timeout: 200_000 }, () =>
        define((t, options) => setUp(t, client, { broker, ...options }), client),
      )
    }
  })
}

async function setUp(t, client, { broker, partitions = 1, emulator: emulatorOptions, tuning, likeKafka }) {
  const name = `topic-${++topics}`
  const sinks = []
  // Hooks run in the order in which they were added.
  t.after(() => Promise.allSettled(sinks.map((sink) => sink.close({ waitForFlush: false }))))
  const [kafka, emulator] = await Promise.all([administer(broker.address), emulate(t, emulatorOptions)])
  const connection = connect({ properties: emulator.properties, clientName: name, ...tuning })
  t.after(() => Promise.allSettled([kafka.end(), connection.close({ waitForFlush: false })]))
  await kafka.createTopic(name, partitions)
  const ids = (table = TABLE) => emulator.rows(table).map(({ id }) => id)
  const groupOffsets = () => kafka.groupOffsets(name, name)
  return {
    name,
    kafka,
    emulator,
    connection,
    ids,
    groupOffsets,
    produce: (messages, options) => kafka.produce(name, messages, options),
    async start({ target = TABLE, group = name, client: other = client, ...options } = {}) {
      const consumer = options.consumer ?? (await newConsumer(other, broker.address, group))
      if (likeKafka) actLikeKafka(consumer, name)
      const sink = await startKafkaSink({ name, topics: { [name]: target }, connection, ...options, consumer })
      sink.done.catch(() => {})
      sinks.push(sink)
      return { ...sink, consumer }
    },
    newConsumer: (options) => newConsumer(client, broker.address, name, options),
    landed: (count, table) => until(() => ids(table).length >= count),
    committed: (...offsets) => until(async () => String(await groupOffsets()) === String(offsets)),
    setGroupOffset: (offset) =>
      kafka.admin.setOffsets({ groupId: name, topic: name, partitions: [{ partition: 0, offset: String(offset) }] }),
    members: async () => (await kafka.admin.describeGroups([name])).groups[0].members.map(({ memberId }) => memberId),
    /** What the sink has logged, as `level: message`. */
    logs: () =>
      records.filter(({ fields }) => fields.sink === name).map(({ level, message }) => `${level}: ${message}`),
    metric: (metric) => samples().find((each) => each.name === `kafka_${metric}` && each.topic === name)?.value,
    /** The name of the first channel that was opened. */
    channelName: () =>
      emulator.requests
        .find(({ kind }) => kind === 'open')
        .path.split('/')
        .at(-1),
    async replaceTopic(messages) {
      await kafka.deleteTopic(name)
      await kafka.createTopic(name, partitions)
      if (messages.length > 0) await kafka.produce(name, messages)
    },
  }
}
