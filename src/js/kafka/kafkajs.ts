// KafkaJS fetches and sends heartbeats in one loop, which waits for `eachBatch`. It has no call that tells an offset.
import { detached, failure, log, timers } from '../core'
import { MissingTopic } from './missing-topic'
import {
  alreadyInUse,
  type Batch,
  clientFailure,
  keyOf,
  type Message,
  NO_HEADERS,
  type PartitionOffset,
  reasonOf,
  rebalancing,
  type Source,
  type SourceListener,
  type TopicPartition,
} from './source'
import { Sleepers } from './time'

interface KafkaJsMessage {
  offset: string
  timestamp?: string
  key: Buffer | null
  value: Buffer | null
  headers?: Record<string, Buffer | null | (Buffer | null)[]>
  batchContext?: { timestampType?: number }
}

interface EachBatch {
  batch: TopicPartition & {
    fetchedOffset: string
    highWatermark: string
    messages: KafkaJsMessage[]
    lastOffset(): string
  }
  resolveOffset(offset: string): void
  heartbeat(): Promise<void>
  isStale(): boolean
}

interface Events {
  GROUP_JOIN: { memberId: string; memberAssignment: Record<string, number[]> }
  END_BATCH_PROCESS: TopicPartition & {
    batchSize: number
    firstOffset: string | null
    lastOffset: string
    highWatermark: string
  }
  REQUEST: { apiName: string; createdAt: number }
  CRASH: { error: unknown; restart: boolean }
  HEARTBEAT: unknown
  REBALANCING: unknown
  STOP: unknown
  DISCONNECT: unknown
}

export interface KafkaJsConsumer {
  events: Record<keyof Events, string>
  on(event: string, listener: (event: { payload: never }) => void): unknown
  connect(): Promise<void>
  subscribe(options: { topics: string[]; fromBeginning: boolean }): Promise<void>
  run(options: object): Promise<void>
  seek(place: TopicPartition & { offset: string }): void
  pause(topics: { topic: string; partitions: number[] }[]): void
  resume(topics: { topic: string; partitions?: number[] }[]): void
  commitOffsets(offsets: (TopicPartition & { offset: string })[]): Promise<void>
  disconnect(): Promise<void>
}

/** The batches of one fetch wait together, so that their waits do not add up and delay a rebalance. */
const BATCHES_AT_ONCE = 64
const HEARTBEAT_CHECK_MS = 200
/** A crash disconnects first, and is announced only once the user's `restartOnFailure` has answered. */
const CRASH_NOTICE_MS = 10_000
const LOG_APPEND_TIME = 1
const NO_MESSAGES = { values: [], messageAt: () => undefined as never }

interface Place {
  /** Where the sink was last told that the next batch starts. */
  next?: number
  /** KafkaJS has gone on to here, over offsets that hold no message. */
  skippedTo?: number
  /** A reset since `next` was set may have taken KafkaJS over messages too. */
  mayHaveJumped?: boolean
  /** A fetch from before a join can still arrive after it, and must not pass for the group's offset. */
  mayGetOldBatch: boolean
}

export class KafkaJsSource implements Source {
  readonly tellsGroupOffsets = false
  #listener!: SourceListener
  #missingTopic!: MissingTopic
  #topics: string[] = []
  #places = new Map<string, Place>()
  readonly #paused = new Set<string>()
  readonly #sleepers = new Sleepers()
  /** The consumer's methods throw between a crash and the next join. */
  #isRunning = false
  #isRebalancing = false
  #isIdling = false
  #hasLeft = false
  #joinedAt: number | undefined
  #firstFetchAt = Infinity
  #disconnectTimer: NodeJS.Timeout | undefined

  constructor(private readonly consumer: KafkaJsConsumer) {}

  async start(topics: string[], listener: SourceListener): Promise<void> {
    const { consumer } = this
    this.#listener = listener
    this.#topics = topics
    this.#missingTopic = new MissingTopic(topics, listener)
    try {
      await consumer.connect()
      // With `fromBeginning`, an offset that is out of range gives way to the oldest, and not to the newest.
      await consumer.subscribe({ topics, fromBeginning: true })
    } catch (error) {
      if (/consumer is running/.test(reasonOf(error))) throw alreadyInUse()
      await consumer.disconnect().catch(() => {})
      throw clientFailure(`The consumer could not subscribe to ${topics.join(', ')}`, error)
    }
    this.#on('GROUP_JOIN', (join) => this.#onJoin(join))
    this.#on('REBALANCING', () => (this.#isRebalancing = true))
    this.#on('HEARTBEAT', () => listener.onHeartbeat())
    this.#on('REQUEST', (request) => this.#onRequest(request))
    this.#on('END_BATCH_PROCESS', (batch) => batch.batchSize === 0 && this.#onNoMessages(batch))
    this.#on('STOP', () => this.#onDisconnect())
    this.#on('DISCONNECT', () => this.#onDisconnect())
    this.#on('CRASH', (crash) => this.#onCrash(crash))
    await consumer.run({
      autoCommit: false,
      eachBatchAutoResolve: false,
      partitionsConsumedConcurrently: BATCHES_AT_ONCE,
      eachBatch: (each: EachBatch) => this.#eachBatch(each),
    })
  }

  #on<Name extends keyof Events>(name: Name, handle: (payload: Events[Name]) => unknown): void {
    this.consumer.on(this.consumer.events[name], ({ payload }) => void handle(payload))
  }

  #onJoin({ memberId, memberAssignment }: Events['GROUP_JOIN']): void {
    if (this.#hasLeft) {
      this.#disconnectAgain()
      return
    }
    const assigned = Object.entries(memberAssignment).flatMap(([topic, partitions]) =>
      partitions.map((partition) => ({ topic, partition })),
    )
    this.#places = new Map(assigned.map((each) => [keyOf(each), { mayGetOldBatch: this.#places.has(keyOf(each)) }]))
    this.#missingTopic.onAllFound()
    this.#isRunning = true
    this.#isRebalancing = false
    this.#joinedAt = Date.now()
    this.#firstFetchAt = Infinity
    if (this.#paused.size > 0) this.consumer.resume(this.#topics.map((topic) => ({ topic })))
    this.#paused.clear()
    this.#sleepers.wakeAll()
    this.#listener.onAssigned(memberId, assigned)
  }

  /** KafkaJS reads the group's offsets before its first fetch, and after that only when it has reset one. */
  #onRequest({ apiName, createdAt }: Events['REQUEST']): void {
    if (apiName === 'JoinGroup') this.#joinedAt = undefined
    if (this.#joinedAt === undefined) return
    if (apiName === 'Fetch' && createdAt >= this.#joinedAt)
      this.#firstFetchAt = Math.min(this.#firstFetchAt, Date.now())
    if (apiName !== 'OffsetFetch' || createdAt < this.#firstFetchAt) return
    for (const place of this.#places.values()) place.mayHaveJumped = true
    this.#listener.onReset()
  }

  async #eachBatch(each: EachBatch): Promise<void> {
    const place = this.#places.get(keyOf(each.batch))
    if (place?.mayGetOldBatch) place.mayGetOldBatch = false
    else if (place && !each.isStale()) await this.#take(place, each)
    await this.#idleWhilePaused(each.heartbeat)
  }

  #take(place: Place, { batch, resolveOffset }: EachBatch): Promise<void> | undefined {
    const { topic, partition } = batch
    const fetched = Number(batch.fetchedOffset)
    const from = fetched === place.skippedTo && !place.mayHaveJumped ? (place.next ?? fetched) : fetched
    const values = batch.messages.map(({ value }) => value)
    const messageAt = (index: number) => messageOf(batch, batch.messages[index] as KafkaJsMessage)
    resolveOffset(batch.lastOffset())
    const next = Number(batch.lastOffset()) + 1
    return this.#deliver(place, { topic, partition, from, next, end: Number(batch.highWatermark), values, messageAt })
  }

  /** A fetch that brings only transaction markers or aborted messages passes `eachBatch` by, and hides where it began. */
  #onNoMessages({ topic, partition, firstOffset, lastOffset, highWatermark }: Events['END_BATCH_PROCESS']): void {
    const place = this.#places.get(keyOf({ topic, partition }))
    if (place === undefined || place.mayGetOldBatch) return
    const [from, next] = [Number(firstOffset ?? lastOffset), Number(lastOffset) + 1]
    if (from > (place.next ?? from)) place.skippedTo = next
    else void this.#deliver(place, { topic, partition, from, next, end: Number(highWatermark), ...NO_MESSAGES })
  }

  #deliver(place: Place, batch: Batch): Promise<void> | undefined {
    place.next = batch.next
    place.skippedTo = undefined
    place.mayHaveJumped = false
    return this.#listener.onBatch(batch)
  }

  /** With nothing to fetch, KafkaJS would sleep for `maxWaitTimeInMs`, and neither resume nor send a heartbeat meanwhile. */
  async #idleWhilePaused(heartbeat: () => Promise<void>): Promise<void> {
    if (this.#isIdling) return
    this.#isIdling = true
    try {
      while (this.#paused.size > 0 && this.#paused.size === this.#places.size && !this.#hasLeft) {
        await heartbeat()
        await this.#sleepers.sleep(HEARTBEAT_CHECK_MS)
      }
    } finally {
      this.#isIdling = false
    }
  }

  #onDisconnect(): void {
    this.#isRunning = false
    if (this.#hasLeft) return
    const error = failure('KafkaError', 'The consumer was stopped or disconnected. End a sink with its own close().')
    this.#disconnectTimer ??= detached(() => timers.setTimeout(() => this.#listener.onFailure(error), CRASH_NOTICE_MS))
  }

  #onCrash({ error, restart }: Events['CRASH']): void {
    timers.clearTimeout(this.#disconnectTimer)
    this.#disconnectTimer = undefined
    if (this.#hasLeft) this.#disconnectAgain()
    else if (restart) this.#onRestart(error)
    else this.#listener.onFailure(clientFailure('The consumer crashed', error))
  }

  #onRestart(error: unknown): void {
    log('warn', `The Kafka consumer crashed, and is starting again: ${reasonOf(error)}`)
    if (/does not host this topic/.test(reasonOf(error))) this.#missingTopic.onMissing(error)
  }

  /** KafkaJS restarts after a crash even if it has been disconnected meanwhile. */
  #disconnectAgain(): void {
    timers.setImmediate(() => this.consumer.disconnect().catch(() => {}))
  }

  async groupOffset(): Promise<undefined> {}

  seek({ topic, partition }: TopicPartition, offset: number | undefined): void {
    if (offset === undefined || !this.#isRunning) return
    this.#places.set(keyOf({ topic, partition }), { next: offset, mayGetOldBatch: false })
    this.consumer.seek({ topic, partition, offset: String(offset) })
  }

  pause(of: TopicPartition): void {
    if (!this.#isRunning || this.#paused.has(keyOf(of))) return
    this.#paused.add(keyOf(of))
    this.consumer.pause([{ topic: of.topic, partitions: [of.partition] }])
  }

  resume(of: TopicPartition): void {
    if (!this.#isRunning || !this.#paused.delete(keyOf(of))) return
    this.consumer.resume([{ topic: of.topic, partitions: [of.partition] }])
    this.#sleepers.wakeAll()
  }

  async commit(offsets: PartitionOffset[]): Promise<void> {
    if (!this.#isRunning || this.#isRebalancing) throw rebalancing()
    await this.consumer.commitOffsets(offsets.map((each) => ({ ...each, offset: String(each.offset) })))
  }

  leave(): Promise<void> {
    this.#hasLeft = true
    this.#sleepers.wakeAll()
    timers.clearTimeout(this.#disconnectTimer)
    return this.consumer.disconnect()
  }
}

function messageOf({ topic, partition }: TopicPartition, message: KafkaJsMessage): Message {
  const { offset, timestamp, key, value, headers, batchContext } = message
  return {
    topic,
    partition,
    offset: Number(offset),
    timestamp: Number(timestamp ?? -1),
    timestampType: batchContext?.timestampType === LOG_APPEND_TIME ? 'LogAppendTime' : 'CreateTime',
    key,
    value,
    headers: headersOf(headers ?? {}),
  }
}

function headersOf(headers: NonNullable<KafkaJsMessage['headers']>): Message['headers'] {
  const entries = Object.entries(headers)
  if (entries.length === 0) return NO_HEADERS
  return Object.fromEntries(
    entries.map(([name, value]) => [name, (Array.isArray(value) ? value.at(-1) : value) ?? undefined]),
  )
}
