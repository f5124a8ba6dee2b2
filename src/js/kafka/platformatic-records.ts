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

export interface FetchResponse {
  responses: { topicId: string; partitions: FetchedPartition[] }[]
}

type Callback<T> = (error: unknown, result?: T) => void

export interface SocketPool {
  get(broker: unknown, callback: Callback<{ send(...args: unknown[]): unknown }>): unknown
  close(): Promise<void>
}

/** Bits of a record batch's attributes. */
const [LOG_APPEND_TIME, TRANSACTIONAL, CONTROL] = [1 << 3, 1 << 4, 1 << 5]
const ABORT_MARKER = 0

export function batchOf({ topic, partition }: TopicPartition, from: number, fetched: FetchedPartition): Batch {
  const messages: Message[] = []
  for (const batch of fetched.records ?? []) {
    if (batch.attributes & CONTROL) continue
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
          headers.length === 0
            ? NO_HEADERS
            : Object.fromEntries(headers.map(([name, data]) => [String(name), data ?? undefined])),
      })
    }
  }
  const last = fetched.records?.at(-1)
  const next = Math.max(from, last ? Number(last.firstOffset) + last.lastOffsetDelta + 1 : 0)
  const [values, messageAt] = [messages.map(({ value }) => value), (index: number) => messages[index] as Message]
  return { topic, partition, from, next, end: Number(fetched.highWatermark), values, messageAt }
}

/**
 * Version 1 of the client lets some aborted messages through, and can drop committed ones or crash when a transaction
 * was empty. So this takes the aborted ones out of each answer before the client sees it.
 */
export function withoutAborted(pool: SocketPool): Pick<SocketPool, 'get'> {
  const filtering = (callback: Callback<FetchResponse>) => (error: unknown, response?: FetchResponse) => {
    for (const { partitions } of response?.responses ?? []) partitions.forEach(dropAborted)
    callback(error, response)
  }
  return {
    get: (broker, callback) =>
      pool.get(broker, (error, socket) => {
        const send = (...args: unknown[]) =>
          socket?.send(...args.slice(0, -1), filtering(args.at(-1) as Callback<FetchResponse>))
        callback(error, socket && { send })
      }),
  }
}

function dropAborted(fetched: FetchedPartition): void {
  const starts = (fetched.abortedTransactions ?? []).toSorted((a, b) => Number(b.firstOffset - a.firstOffset))
  const aborting = new Set<bigint>()
  fetched.abortedTransactions = []
  for (const batch of fetched.records ?? []) {
    const { firstOffset, lastOffsetDelta, attributes, producerId, records } = batch
    const lastOffset = firstOffset + BigInt(lastOffsetDelta)
    for (let start = starts.at(-1); start && start.firstOffset <= lastOffset; start = starts.at(-1)) {
      aborting.add(start.producerId)
      starts.pop()
    }
    if (attributes & CONTROL) {
      if (records[0]?.key?.readInt16BE(2) === ABORT_MARKER) aborting.delete(producerId)
    } else if (attributes & TRANSACTIONAL && aborting.has(producerId)) {
      batch.records = []
    }
  }
}
