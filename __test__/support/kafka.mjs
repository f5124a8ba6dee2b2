// A cluster in memory, with consumers shaped like those of @platformatic/kafka. The test plays the group's coordinator.
// The real clients and a real broker are in ../peers.
import { EventEmitter } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { range } from './setup.mjs'

export class MemoryCluster {
  /** By partition. */
  groupOffsets = []
  onCommit = () => {}
  members = 0
  #firstTimestamp = 1_700_000_000_000

  /** `brokers` lead the partitions in turn. */
  constructor(topic, partitions, brokers = 1) {
    Object.assign(this, { topic, brokers, logs: range(partitions).map(() => ({ end: 0, records: [] })) })
  }

  /** It leaves a gap of `gap` offsets before the message, and gives the message's offset. */
  produce(partition, value, gap = 0) {
    const log = this.logs[partition]
    log.end += gap + 1
    const offset = log.end - 1
    log.records.push({
      offset,
      timestamp: this.#firstTimestamp + offset,
      value: value === null ? null : Buffer.from(value),
    })
    return offset
  }

  /** The topic is made anew, a day later. */
  replaceTopic() {
    this.logs = this.logs.map(() => ({ end: 0, records: [] }))
    this.#firstTimestamp += 86_400_000
  }

  /** It starts with `partitions`, or else with all. */
  consumer(partitions = range(this.logs.length)) {
    return new MemoryConsumer(this, partitions)
  }
}

class MemoryConsumer extends EventEmitter {
  closed = false
  memberId = null
  topics = { trackAll() {} }
  /** The group has moved on without it, so its heartbeats and commits fail until it is assigned again. */
  isOut = false
  recordsPerFetch = 50

  constructor(cluster, partitions) {
    super()
    Object.assign(this, { cluster, partitions })
  }

  assign(partitions) {
    if (this.isOut || this.memberId === null) this.memberId = `member-${++this.cluster.members}`
    this.isOut = false
    this.assignments = [{ topic: this.cluster.topic, partitions }]
    this.emit('consumer:group:join')
  }

  async consume() {
    this.assign(this.partitions)
    this.heartbeats = setInterval(() => this.isOut || this.emit('consumer:heartbeat:end'), 10)
    return { connections: {} }
  }

  isActive() {
    return true
  }

  async metadata() {
    const { topic, logs, brokers } = this.cluster
    return {
      topics: new Map([[topic, { id: 'id', partitions: logs.map((_, index) => ({ leader: index % brokers })) }]]),
    }
  }

  async fetch({ topics: [{ topicId, partitions }] }) {
    const answerOf = ({ partition, fetchOffset }) => {
      const { end, records } = this.cluster.logs[partition]
      const found = records.filter(({ offset }) => offset >= fetchOffset).slice(0, this.recordsPerFetch)
      return { partitionIndex: partition, errorCode: 0, highWatermark: BigInt(end), records: found.map(recordBatchOf) }
    }
    const answers = partitions.map(answerOf)
    await delay(answers.some(({ records }) => records.length > 0) ? 1 : 10)
    return { responses: [{ topicId, partitions: answers }] }
  }

  async listOffsets() {
    return new Map([[this.cluster.topic, this.cluster.logs.map(() => 0n)]])
  }

  async listCommittedOffsets() {
    const { topic, logs, groupOffsets } = this.cluster
    return new Map([[topic, logs.map((_, partition) => BigInt(groupOffsets[partition] ?? -1))]])
  }

  async commit({ offsets }) {
    if (this.isOut) throw new Error('The coordinator is not aware of this member.')
    for (const { partition, offset } of offsets) {
      this.cluster.groupOffsets[partition] = Number(offset)
      this.cluster.onCommit(partition, Number(offset))
    }
  }

  async close() {
    this.closed = true
    clearInterval(this.heartbeats)
  }
}

function recordBatchOf({ offset, timestamp, value }) {
  const records = [{ offsetDelta: 0, timestampDelta: 0n, key: null, value, headers: [] }]
  const firstTimestamp = BigInt(timestamp)
  return { firstOffset: BigInt(offset), lastOffsetDelta: 0, firstTimestamp, attributes: 0, producerId: -1n, records }
}
