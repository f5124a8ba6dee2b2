// The stream of `@platformatic/kafka` can neither pause nor seek one partition, so this uses the consumer's own fetch.
// The consumer sends its heartbeats from a timer.
import { failure, SparseLog } from '../core'
import { MissingTopic } from './missing-topic'
import { hasAnswer, isPermanent, OFFSET_OUT_OF_RANGE, onlyOutOfRange } from './platformatic-errors'
import {
  batchOf,
  type FetchedPartition,
  type FetchResponse,
  type SocketPool,
  withoutAborted,
} from './platformatic-records'
import {
  alreadyInUse,
  clientFailure,
  keyOf,
  type PartitionOffset,
  reasonOf,
  rebalancing,
  type Source,
  type SourceListener,
  type TopicPartition,
} from './source'
import { Sleepers } from './time'

interface TopicMetadata {
  id: string
  partitions: { leader: number }[]
}

interface Metadata {
  /** The consumer leaves a hole for a topic whose entry it forgot while it was asking about another. */
  topics: Map<string, TopicMetadata | undefined>
}

type Offsets = Promise<Map<string, bigint[]>>

export interface PlatformaticConsumer {
  readonly closed: boolean
  readonly memberId: string | null
  readonly assignments: { topic: string; partitions: number[] }[] | null
  readonly topics: { trackAll(topics: string[]): unknown }
  readonly connections: SocketPool
  on(event: string, listener: (payload: unknown) => void): unknown
  isActive(): boolean
  metadata(options: { topics: string[]; forceUpdate?: boolean }): Promise<Metadata>
  consume(options: { topics: string[]; autocommit: boolean }): Promise<{ connections?: SocketPool }>
  joinGroup(options: object): Promise<unknown>
  fetch(options: object): Promise<FetchResponse>
  listOffsets(options: { topics: string[]; partitions: Record<string, number[]>; timestamp: bigint }): Offsets
  listCommittedOffsets(options: { topics: { topic: string; partitions: number[] }[] }): Offsets
  commit(options: { offsets: (TopicPartition & { offset: bigint; leaderEpoch: number })[] }): Promise<void>
  close(force: boolean): Promise<void>
}

/** A partition that is resumed waits for the fetch under way, so that must be short. Both are Kafka's own defaults. */
const [FETCH_WAIT_MS, PARTITION_BYTES] = [500, 2 ** 20]
const RETRY_MS = 1000
const OLDEST = -2n
/** Version 1 never looks the group's coordinator up again, so it cannot follow one that has moved or died. */
const [MOST_REFUSED_JOINS, MOST_UNANSWERED_JOINS] = [3, 30]

/** A seek replaces it, which is how a fetch that was under way is known to be stale. */
interface Place extends TopicPartition {
  /** Without one, the oldest offset is looked up first. */
  next: number | undefined
}

export class PlatformaticSource implements Source {
  readonly tellsGroupOffsets = true
  #listener!: SourceListener
  #missingTopic!: MissingTopic
  #topics: string[] = []
  #sockets: SocketPool | undefined
  #fetchSockets: object | undefined
  #assigned = new Set<string>()
  /** A fetch has room for only so many, so the one that was served last goes to the end. */
  readonly #places = new Map<string, Place>()
  readonly #paused = new Set<string>()
  readonly #busyBrokers = new Set<number>()
  readonly #known = new Map<string, TopicMetadata>()
  readonly #sleepers = new Sleepers()
  readonly #backoff = new Sleepers()
  readonly #log = new SparseLog()
  #isRebalancing = false
  #isRejoining = false
  #isJoinDue = false
  #hasLeft = false

  constructor(private readonly consumer: PlatformaticConsumer) {}

  async start(topics: string[], listener: SourceListener): Promise<void> {
    const { consumer } = this
    if (consumer.closed || consumer.memberId !== null) throw alreadyInUse()
    this.#listener = listener
    this.#topics = topics
    this.#missingTopic = new MissingTopic(topics, listener)
    try {
      this.#noteChanges(await consumer.metadata({ topics: [...topics] }))
      consumer.topics.trackAll(topics)
      // A stream of no topics joins the group, and has sockets of its own, so that no heartbeat waits behind a fetch.
      this.#sockets = (await consumer.consume({ topics: [], autocommit: false })).connections
    } catch (error) {
      await this.leave().catch(() => {})
      throw clientFailure(`The consumer could not subscribe to ${topics.join(', ')}`, error)
    }
    if (this.#sockets === undefined) {
      await this.leave().catch(() => {})
      throw failure('ConfigError', 'This version of @platformatic/kafka is too old. Use 1.35 or later.')
    }
    this.#fetchSockets = withoutAborted(this.#sockets)
    consumer.on('consumer:group:rebalance', () => (this.#isRebalancing = true))
    consumer.on('consumer:group:join', () => this.#announce())
    consumer.on('consumer:heartbeat:end', () => this.#onHeartbeat())
    consumer.on('consumer:heartbeat:error', () => void this.#rejoin())
    consumer.on('error', () => void this.#rejoin())
    this.#announce()
    this.#keepFetching().catch((error) => listener.onFailure(clientFailure('The consumer failed', error)))
  }

  get #assignment(): TopicPartition[] {
    const assignments = (this.consumer.assignments ?? []).filter(({ topic }) => this.#topics.includes(topic))
    return assignments.flatMap(({ topic, partitions }) => partitions.map((partition) => ({ topic, partition })))
  }

  #announce(): void {
    const assignment = this.#assignment
    this.#isRebalancing = false
    this.#assigned = new Set(assignment.map(keyOf))
    this.#places.clear()
    this.#paused.clear()
    this.#listener.onAssigned(this.consumer.memberId ?? '', assignment)
  }

  /** Under Kafka's newer group protocol, the assignment changes with a heartbeat and without a join. */
  #onHeartbeat(): void {
    const keys = this.#assignment.map(keyOf)
    this.#isRebalancing = false
    if (keys.length !== this.#assigned.size || !keys.every((key) => this.#assigned.has(key))) this.#announce()
    this.#listener.onHeartbeat()
  }

  /** The consumer sends no more heartbeats once a join has failed, nor in version 1 once a heartbeat has. */
  async #rejoin(isForced = false): Promise<void> {
    this.#isJoinDue ||= isForced
    if (this.#isRejoining) return
    this.#isRejoining = true
    const failures = { refused: 0, unanswered: 0 }
    while (!this.#hasLeft && (this.#isJoinDue || !this.consumer.isActive())) {
      const wasDue = this.#isJoinDue
      this.#isJoinDue = false
      try {
        await this.consumer.joinGroup({})
        if (!this.#isJoinDue) break
      } catch (error) {
        this.#isJoinDue ||= wasDue
        if (hasAnswer(error, /NOT_COORDINATOR/)) failures.refused++
        else if (!hasAnswer(error, /./) && (await this.#refreshMetadata())) failures.unanswered++
        if (failures.refused >= MOST_REFUSED_JOINS || failures.unanswered >= MOST_UNANSWERED_JOINS) {
          const lead =
            "The consumer cannot reach its group's coordinator. Start a new one, or use version 2 of its package"
          this.#listener.onFailure(clientFailure(lead, error))
        }
        await this.#backOff(error)
      }
    }
    this.#isRejoining = false
  }

  /** Says whether the cluster answered. */
  async #refreshMetadata(): Promise<boolean> {
    if (this.#hasLeft) return false
    return this.consumer.metadata({ topics: [...this.#topics], forceUpdate: true }).then(Boolean, () => false)
  }

  /** Gives nothing once the source has ended. */
  async #retrying<T>(call: () => Promise<T>): Promise<T | undefined> {
    while (!this.#hasLeft) {
      try {
        return await call()
      } catch (error) {
        await this.#backOff(error)
      }
    }
  }

  async #backOff(error: unknown): Promise<void> {
    if (this.#hasLeft) return
    if (this.consumer.closed || isPermanent(error)) {
      this.#listener.onFailure(clientFailure('The consumer failed', error))
    } else {
      this.#log.write('warn', `A request to Kafka failed, and will be tried again: ${reasonOf(error)}`, {}, 'retry')
      if (reasonOf(error).startsWith('Unknown topic')) this.#missingTopic.onMissing(error)
    }
    await this.#backoff.sleep(RETRY_MS)
  }

  /** Keeps one fetch under way at each broker that leads a partition. */
  async #keepFetching(): Promise<void> {
    for (;;) {
      const metadata = await this.#retrying(() => this.consumer.metadata({ topics: [...this.#topics] }))
      if (metadata === undefined || this.#hasLeft) return
      if (this.consumer.closed) await this.#backOff('It was closed. End a sink with its own close()')
      this.#missingTopic.onAllFound()
      this.#noteChanges(metadata)
      const byLeader = new Map<number, Place[]>()
      for (const [key, place] of this.#places) {
        const leader = this.#known.get(place.topic)?.partitions[place.partition]?.leader ?? -1
        if (leader < 0 || this.#paused.has(key) || this.#busyBrokers.has(leader)) continue
        if (!byLeader.get(leader)?.push(place)) byLeader.set(leader, [place])
      }
      for (const [leader, places] of byLeader) void this.#serve(leader, places)
      await this.#sleepers.sleep(RETRY_MS)
    }
  }

  #noteChanges(metadata: Metadata): void {
    const pairs = this.#topics.flatMap((topic) => {
      const [before, now] = [this.#known.get(topic), metadata.topics.get(topic)]
      if (now) this.#known.set(topic, now)
      return before && now ? { before, now } : []
    })
    // A topic with a new id was made anew. The sink then seeks again, and sees that for itself.
    if (pairs.some(({ before, now }) => now.id !== before.id)) this.#announce()
    // The consumer does not ask for a rebalance when a topic gains partitions, so nobody would read them.
    if (pairs.some(({ before, now }) => now.partitions.length !== before.partitions.length)) void this.#rejoin(true)
  }

  async #serve(broker: number, places: Place[]): Promise<void> {
    this.#busyBrokers.add(broker)
    try {
      await this.#fetch(broker, places)
    } catch (error) {
      await this.#backOff(error)
      // The leader may have moved.
      await this.#refreshMetadata()
    }
    this.#busyBrokers.delete(broker)
    this.#sleepers.wakeAll()
  }

  async #fetch(node: number, places: Place[]): Promise<void> {
    await Promise.all(places.filter(({ next }) => next === undefined).map((place) => this.#goToOldest(place)))
    const requests = new Map<string, Map<number, Place>>()
    for (const place of places) {
      const id = this.#known.get(place.topic)?.id as string
      requests.set(id, (requests.get(id) ?? new Map<number, Place>()).set(place.partition, place))
    }
    const topics = Array.from(requests, ([topicId, its]) => ({ topicId, partitions: [...its.values()].map(requestOf) }))
    const { responses } = await this.consumer
      .fetch({ node, topics, maxWaitTime: FETCH_WAIT_MS, connectionPool: this.#fetchSockets })
      .catch(onlyOutOfRange)
    const taking = responses.flatMap(({ topicId, partitions }) =>
      partitions.map((fetched) => this.#deliver(requests.get(topicId)?.get(fetched.partitionIndex), fetched)),
    )
    await Promise.all(taking)
  }

  async #goToOldest(place: Place): Promise<void> {
    const { topic, partition } = place
    const partitions = { [topic]: [partition] }
    const offsets = await this.consumer.listOffsets({ topics: [topic], partitions, timestamp: OLDEST })
    place.next = Math.max(0, Number(offsets.get(topic)?.[partition] ?? 0))
  }

  #deliver(place: Place | undefined, fetched: FetchedPartition): Promise<void> | undefined {
    if (place === undefined || this.#hasLeft) return
    const key = keyOf(place)
    if (this.#places.get(key) !== place || this.#paused.has(key)) return
    if (fetched.errorCode === OFFSET_OUT_OF_RANGE) {
      place.next = undefined
      return
    }
    const batch = batchOf(place, place.next as number, fetched)
    place.next = batch.next
    if (batch.next > batch.from && this.#places.delete(key)) this.#places.set(key, place)
    return this.#listener.onBatch(batch)
  }

  async groupOffset({ topic, partition }: TopicPartition): Promise<number | undefined> {
    const topics = [{ topic, partitions: [partition] }]
    const offsets = await this.#retrying(() => this.consumer.listCommittedOffsets({ topics }))
    const offset = Number(offsets?.get(topic)?.[partition] ?? -1)
    return offset < 0 ? undefined : offset
  }

  seek({ topic, partition }: TopicPartition, next: number | undefined): void {
    this.#places.set(keyOf({ topic, partition }), { topic, partition, next })
    this.#sleepers.wakeAll()
  }

  pause(of: TopicPartition): void {
    this.#paused.add(keyOf(of))
  }

  resume(of: TopicPartition): void {
    if (this.#paused.delete(keyOf(of))) this.#sleepers.wakeAll()
  }

  async commit(offsets: PartitionOffset[]): Promise<void> {
    // The consumer would answer a refused commit with a second join.
    if (this.#isRebalancing || this.#isRejoining) throw rebalancing()
    const entries = offsets.map((each) => ({ ...each, offset: BigInt(each.offset), leaderEpoch: -1 }))
    await this.consumer.commit({ offsets: entries }).catch((error) => {
      // It may have failed in a join that the consumer began for it.
      void this.#rejoin()
      throw error
    })
  }

  async leave(): Promise<void> {
    this.#hasLeft = true
    this.#sleepers.wakeAll()
    this.#backoff.wakeAll()
    try {
      await this.consumer.close(true)
    } catch (error) {
      // A consumer that could not tell the broker keeps its sockets.
      await Promise.allSettled([this.consumer.connections.close(), this.#sockets?.close()])
      throw error
    }
  }
}

const requestOf = ({ partition, next }: Place) => ({
  partition,
  fetchOffset: BigInt(next as number),
  partitionMaxBytes: PARTITION_BYTES,
  currentLeaderEpoch: -1,
  lastFetchedEpoch: -1,
})
