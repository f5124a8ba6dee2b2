import type { CloseOptions } from '../channel/close'
import {
  detached,
  failure,
  log,
  readClose,
  SparseLog,
  type StreamingIngestError,
  timers,
  Waiters,
  within,
} from '../core'
import type { WaitOptions } from '../wait'
import type { Handlers } from './loader'
import { Partition, type PartitionOwner } from './partition'
import * as reports from './reports'
import { type Batch, keyOf, reasonOf, type Source, type SourceListener, type TopicPartition } from './source'
import { endsWithin } from './time'
import type { Topic } from './topic'

const TICK_MS = 1000
const TICKS_PER_REFRESH = 10
/** How long the last commit, and then the leaving, may wait for a broker that is down or a group that is rebalancing. */
const FAREWELL_MS = 15_000

/** One member of a consumer group. It follows the assignment, commits the group's offsets, and ends in good order. */
export class Sink implements SourceListener, PartitionOwner {
  readonly done: Promise<void>
  readonly #partitions = new Map<string, Partition>()
  /** Those that it has lost while rows of an old topic were pending. A close waits for these rows too. */
  #revoked: Partition[] = []
  readonly #logFields: { sink: string }
  readonly #sparseLog = new SparseLog()
  readonly #impatience = new AbortController()
  readonly #membership = new Waiters()
  #settleDone!: (ending: Promise<void>) => void
  #memberId: string | undefined
  #proofsOfMembership = 0
  #ticker: NodeJS.Timeout | undefined
  #ticks = 0
  #backlogAtTick = -Infinity
  #failedCommits = 0
  #committing: Promise<boolean> | undefined
  #ending: Promise<void> | undefined
  /** The first thing that stopped the sink, or that went wrong while it was ending. */
  #failure: { error: unknown } | undefined
  #loss: StreamingIngestError | undefined

  constructor(
    name: string,
    readonly source: Source,
    private readonly topics: ReadonlyMap<string, Topic>,
    readonly handlers: Handlers,
    private readonly closeTimeoutMs: number | undefined,
  ) {
    this.#logFields = { sink: name }
    this.done = new Promise((resolve) => {
      this.#settleDone = resolve
    })
  }

  async start(): Promise<void> {
    try {
      await detached(() => this.source.start([...this.topics.keys()], this))
    } finally {
      if (this.#ending) await this.done
    }
    this.#ticker = detached(() => timers.setInterval(() => this.#tick(), TICK_MS))
  }

  onAssigned(memberId: string, assigned: TopicPartition[]): void {
    // A member with a new id was out of the group for a while, in which others had its partitions.
    const kept = new Set(memberId === this.#memberId ? assigned.map(keyOf) : [])
    this.#memberId = memberId
    for (const [key, partition] of this.#partitions) {
      if (kept.has(key)) continue
      partition.release()
      this.#partitions.delete(key)
      this.#revoked.push(partition)
    }
    this.#revoked = this.#revoked.filter(({ awaitsOldRows }) => awaitsOldRows)
    for (const id of assigned) {
      const partition = this.#partitions.get(keyOf(id))
      if (partition) partition.onAssignedAgain()
      else if (this.#ending) this.source.pause(id)
      else this.#partitions.set(keyOf(id), new Partition(id, this.topics.get(id.topic) as Topic, this))
    }
    log('info', 'The sink has its assignment.', { ...this.#logFields, partitions: assigned.length })
    this.onHeartbeat()
  }

  onBatch(batch: Batch): Promise<void> | undefined {
    if (batch.next < batch.end) this.#backlogAtTick = this.#ticks
    return this.#partitions.get(keyOf(batch))?.onBatch(batch)
  }

  onHeartbeat(): void {
    this.#proofsOfMembership++
    this.#membership.check()
  }

  /** The next answer may be to a request that left before the call, so it takes the one after. */
  confirmMembership(wait: WaitOptions): Promise<void> {
    const enough = this.#proofsOfMembership + 2
    return this.#membership.until(() => this.#proofsOfMembership >= enough, wait)
  }

  /** A partition that knows its position sees a reset for itself. One that has had no batch yet never would. */
  onReset(): void {
    const candidates = [...this.#partitions.values()].filter(({ isConfirmed }) => !isConfirmed)
    const blind = candidates.filter(({ hasPosition }) => !hasPosition)
    for (const partition of this.#partitions.values()) partition.onReset()
    void Promise.all(blind.map(({ opening }) => opening)).then(() => {
      const suspects = blind.filter(({ startsFromGroup }) => startsFromGroup)
      const [first] = suspects
      if (first === undefined) return
      const isCertain = suspects.length === candidates.length
      const message = reports.reset([...new Set(suspects.map(({ id }) => id.topic))], isCertain)
      if (isCertain) this.reportLoss(first.topic, message)
      else this.warn(message, 'reset')
    })
  }

  onFailure(error: StreamingIngestError): void {
    this.fail(error)
  }

  warn(message: string, kind?: string): void {
    if (kind === undefined) log('warn', message, this.#logFields)
    else this.#sparseLog.write('warn', message, this.#logFields, kind)
  }

  /** Stopping would bring nothing back, and retention would delete more meanwhile. */
  reportLoss(topic: Topic, message: string): void {
    topic.metrics.losses++
    this.#loss ??= failure('KafkaError', message)
    log('error', message, this.#logFields)
  }

  #tick(): void {
    const isRefresh = ++this.#ticks % TICKS_PER_REFRESH === 0
    for (const partition of this.#partitions.values()) {
      partition.tick()
      if (this.#ticks > this.#backlogAtTick + TICKS_PER_REFRESH) partition.probeIfUnanswered()
      if (!isRefresh || this.#ending) continue
      partition.peek()
      partition.warnIfStuck()
    }
    if (!this.#committing) void this.#commit(isRefresh)
  }

  /** Says whether the group has the offsets. One commit is under way at a time, so that none overtakes another. */
  #commit(isRefresh: boolean): Promise<boolean> {
    const due = [...this.#partitions.values()].flatMap((partition) => {
      const offset = partition.offsetToCommit(isRefresh)
      return offset === undefined ? [] : [{ partition, offset }]
    })
    if (due.length === 0) return Promise.resolve(true)
    const committing = this.source.commit(due.map(({ partition, offset }) => ({ ...partition.id, offset }))).then(
      () => {
        for (const { partition, offset } of due) partition.groupOffset.onCommitted(offset)
        this.#failedCommits = 0
        return true
      },
      (error) => {
        // Every rebalance refuses a few.
        if (++this.#failedCommits >= TICKS_PER_REFRESH) {
          this.warn(`The group's offsets cannot be committed for now: ${reasonOf(error)}`, 'commit')
        }
        return false
      },
    )
    this.#committing = committing.finally(() => (this.#committing = undefined))
    return this.#committing
  }

  fail(error: unknown): void {
    this.#failure ??= { error }
    if (this.#ending) return
    log('error', `The sink is stopping. ${(error as Error).message}`, this.#logFields)
    void this.#startEnding(readClose(undefined, this.closeTimeoutMs))
  }

  async close(options?: CloseOptions): Promise<void> {
    const wait = readClose(options, this.closeTimeoutMs)
    if (this.#ending) return this.#hurry(this.#ending, wait ? (options?.timeoutMs ?? Infinity) : 0)
    const ending = this.#startEnding(wait)
    // The caller hears of any failure, so a `done` that nobody awaits must not end the process too.
    this.done.catch(() => {})
    await ending
  }

  /** A later `close` may be less patient than whatever began the ending. */
  async #hurry(ending: Promise<void>, timeoutMs: number): Promise<void> {
    const ended = ending.catch(() => {})
    await within(ended, { timeoutMs }).catch(() => this.#impatience.abort())
    await ended
  }

  #startEnding(wait: WaitOptions | undefined): Promise<void> {
    for (const partition of this.#partitions.values()) partition.stopReading()
    // A partition that calls `fail` is in the middle of something, which it finishes first.
    this.#ending = Promise.resolve().then(() => this.#end(wait))
    this.#settleDone(this.#ending)
    return this.#ending
  }

  async #end(wait: WaitOptions | undefined): Promise<void> {
    const finish = (partition: Partition) => wait && partition.finish(wait).catch((error) => this.fail(error))
    const finishing = Promise.all([...this.#partitions.values(), ...this.#revoked].map(finish))
    await within(finishing, { signal: this.#impatience.signal }).catch(() =>
      this.fail(failure('ChannelWaitForFlushTimeout', 'A later close() ended the wait before all rows were stored.')),
    )
    timers.clearInterval(this.#ticker)
    if (!(await this.#commitForTheLastTime())) {
      this.warn("The group's last offsets were not committed. An unordered channel may get some rows again.")
    }
    for (const partition of this.#partitions.values()) partition.release()
    this.#partitions.clear()
    const leaving = this.source.leave().catch((error) => this.warn(`Leaving the group failed: ${reasonOf(error)}`))
    await endsWithin(leaving, FAREWELL_MS)
    if (this.#failure) throw this.#failure.error
    if (this.#loss) throw this.#loss
  }

  async #commitForTheLastTime(): Promise<boolean> {
    const stop = new AbortController()
    const keepTrying = async () => {
      await this.#committing
      while (!stop.signal.aborted && !(await this.#commit(false))) await this.confirmMembership({ signal: stop.signal })
    }
    const hasEnded = await endsWithin(
      keepTrying().catch(() => {}),
      FAREWELL_MS,
    )
    stop.abort()
    return hasEnded
  }
}
