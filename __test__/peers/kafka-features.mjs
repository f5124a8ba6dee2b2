// Nisshi has no transactions and no compaction, and does not refuse an offset beyond the end. These wrappers give each
// client the answers that Kafka would, by rewriting what the broker sent. A message's key says what it stands for.
import { loadPeer } from './installed.mjs'

const [PRODUCER, TRANSACTIONAL, CONTROL] = [7, 1 << 4, 1 << 5]
const MARKER_KEYS = { abort: Buffer.from([0, 0, 0, 0]), commit: Buffer.from([0, 0, 0, 1]) }
const kindOf = ({ key }) => /^(aborted|abort|committed|commit|compacted)$/.exec(key)?.[0]
const topics = new Set()

/** Each kind of message must be produced on its own, so that it has a record batch to itself. */
export function actLikeKafka(consumer, topic) {
  if (consumer.fetch) wrapPlatformatic(consumer)
  else if (topics.add(topic).size === 1) wrapKafkaJs()
  return consumer
}

function wrapKafkaJs() {
  const { prototype } = loadPeer('kafka-clients', 'kafkajs/src/broker')
  const { KafkaJSOffsetOutOfRange } = loadPeer('kafka-clients', 'kafkajs/src/errors')
  const { fetch } = prototype
  prototype.fetch = async function (request) {
    const response = await fetch.call(this, request)
    for (const { topicName: topic, partitions } of response.responses.filter(({ topicName }) =>
      topics.has(topicName),
    )) {
      const [[fetched], [{ fetchOffset, partition }]] = [partitions, request.topics[0].partitions]
      if (Number(fetchOffset) > Number(fetched.highWatermark)) {
        throw new KafkaJSOffsetOutOfRange(new Error('out of range'), { topic, partition })
      }
      fetched.abortedTransactions = fetched.messages
        .filter((message) => kindOf(message) === 'aborted')
        .map(({ offset }) => ({ producerId: String(PRODUCER), firstOffset: offset }))
      fetched.messages = fetched.messages.flatMap((message) => {
        const kind = kindOf(message)
        if (kind === undefined || kind === 'compacted') return kind ? [] : [message]
        const batchContext = { producerId: String(PRODUCER), inTransaction: true }
        return [{ ...message, batchContext, isControlRecord: kind in MARKER_KEYS, key: MARKER_KEYS[kind] ?? null }]
      })
    }
    return response
  }
}

function wrapPlatformatic(consumer) {
  const [fetch, consume] = [consumer.fetch.bind(consumer), consumer.consume.bind(consumer)]
  consumer.fetch = async (request) => {
    const response = await fetch(request)
    const [fetched] = response.responses[0].partitions
    if (request.topics[0].partitions[0].fetchOffset <= fetched.highWatermark) return response
    Object.assign(fetched, { errorCode: 1, highWatermark: -1n })
    throw Object.assign(new Error('out of range'), { response })
  }
  // The client filters an answer after its socket has parsed it, so transactions have to be put in by then.
  consumer.consume = async (options) => {
    const { connections } = await consume(options)
    const sendOn =
      (socket) =>
      (key, version, request, parse, ...rest) =>
        socket.send(key, version, request, (...args) => withTransactions(parse(...args)), ...rest)
    const get = (broker, done) => connections.get(broker, (error, socket) => done(error, { send: sendOn(socket) }))
    return { connections: { get } }
  }
}

function withTransactions(response) {
  const [fetched] = response.responses[0].partitions
  fetched.abortedTransactions = []
  for (const batch of fetched.records ?? []) {
    const [[record], producerId] = [batch.records, BigInt(PRODUCER)]
    const kind = kindOf(record)
    if (kind === 'aborted') fetched.abortedTransactions.push({ producerId, firstOffset: batch.firstOffset })
    if (kind === 'compacted') batch.records = []
    else if (kind) Object.assign(batch, { producerId, attributes: TRANSACTIONAL })
    if (!(kind in MARKER_KEYS)) continue
    batch.attributes |= CONTROL
    record.key = MARKER_KEYS[kind]
  }
  return response
}
