// Turns what `@platformatic/kafka` has fetched for a partition into messages.
import { type Batch, type Message, NO_HEADERS, type TopicPartition } from './source'

interface RecordBatch {
  firstOffset: bigint
  lastOffsetDelta: number
  firstTimestamp: bigint
  maxTimestamp: bigint
  attributes: number
  producerId: bigint
  records: {
    offsetDelta: number
    timestampDelta: bigint
    key: Buffer | null
    value: Buffer | null
    headers: [Buffer | null, Buffer | null][]
  }[]
}

export interface FetchedPartition {
  partitionIndex: number
  errorCode: number
  highWatermark: bigint
  abortedTransactions?: { producerId: bigint; firstOffset: bigint }[] | null
  records?: RecordBatch[]
}

/** Bits of a record batch's attributes. */
const [LOG_APPEND_TIME, TRANSACTIONAL, CONTROL] = [1 << 3, 1 << 4, 1 << 5]
const ABORT_MARKER = 0

export function batchOf({ topic, partition }: TopicPartition, from: number, fetched: FetchedPartition): Batch {
  const messages: Message[] = []
  for (const batch of committedBatches(fetched)) {
    const [firstOffset, firstTimestamp] = [Number(batch.firstOffset), Number(batch.firstTimestamp)]
    const appendedAt = batch.attributes & LOG_APPEND_TIME ? Number(batch.maxTimestamp) : undefined
    for (const { offsetDelta, timestampDelta, key, value, headers } of batch.records) {
      // A broker sends whole record batches, so the first may begin earlier than was asked.
      if (firstOffset + offsetDelta < from) continue
      messages.push({
        topic,
        partition,
        offset: firstOffset + offsetDelta,
        timestamp: appendedAt ?? firstTimestamp + Number(timestampDelta),
        timestampType: appendedAt === undefined ? 'CreateTime' : 'LogAppendTime',
        key,
        value,
        headers:
          headers.length === 0 ? NO_HEADERS : Object.fromEntries(headers.map(([name, data]) => [String(name), data])),
      })
    }
  }
  const last = fetched.records?.at(-1)
  const next = Math.max(from, last ? Number(last.firstOffset) + last.lastOffsetDelta + 1 : 0)
  const [values, messageAt] = [messages.map(({ value }) => value), (index: number) => messages[index] as Message]
  return { topic, partition, from, next, end: Number(fetched.highWatermark), values, messageAt }
}

/** Version 1 of the client drops a producer's last aborted transaction in a fetch, and lets any others through. */
function committedBatches({ records = [], abortedTransactions }: FetchedPartition): RecordBatch[] {
  const starts = (abortedTransactions ?? []).toSorted((a, b) => Number(b.firstOffset - a.firstOffset))
  const aborting = new Set<bigint>()
  return records.filter(({ firstOffset, lastOffsetDelta, attributes, producerId, records: [marker] }) => {
    const lastOffset = firstOffset + BigInt(lastOffsetDelta)
    for (let start = starts.at(-1); start && start.firstOffset <= lastOffset; start = starts.at(-1)) {
      aborting.add(start.producerId)
      starts.pop()
    }
    if (!(attributes & CONTROL)) return !(attributes & TRANSACTIONAL && aborting.has(producerId))
    if (marker?.key?.readInt16BE(2) === ABORT_MARKER) aborting.delete(producerId)
    return false
  })
}
