import { failure, remaining, type StreamingIngestError, timers, Waiters } from '../core'
import type { WaitOptions } from '../wait'
import { ChannelHistory } from './channel-history'
import { Cursor } from './cursor'
import { GroupOffset } from './group-offset'
import { badMessage, type Handlers, Loader } from './loader'
import * as reports from './reports'
import { type Batch, describe, type Source, type TopicPartition } from './source'
import { endsWithin } from './time'
import type { Topic } from './topic'
import type { RowFailure, Writer, WriterListener } from './writer'

/** What a partition needs of its sink. */
export interface PartitionOwner {
  readonly source: Source
  readonly handlers: Handlers
  /** Resolves once the broker has shown that this member is still in its group, as of a time after the call. */
  confirmMembership(wait: WaitOptions): Promise<void>
  /** With a `kind`, it is logged only now and then. */
  warn(message: string, kind?: string): void
  reportLoss(topic: Topic, message: string): void
  /** Ends the sink. */
  fail(error: unknown): void
}

/** How long the source waits for a batch before the partition is paused. Pausing for every full buffer would be slow. */
const PAUSE_AFTER_MS = 1000
/** A slower call of the user's function is warned of. A close goes on without it, since it may be awaiting that close. */
const SLOW_CALL_MS = 10_000

/** A partition for as long as this member has it. It decides what is read, and which offset the group may be given. */
export class Partition implements WriterListener {
  /** It is pending while the writer is being opened. It never rejects. */
  opening: Promise<void> | undefined
  /** It starts from the group's offset, or else from the oldest message. */
  startsFromGroup = true
  readonly groupOffset = new GroupOffset()
  readonly #writer: Writer
  readonly #loader: Loader
  readonly #history: ChannelHistory | undefined
  readonly #waiters = new Waiters()
  #cursor = new Cursor()
  /** Aborted when what is under way no longer counts: the channel has failed, or the partition is gone. */
  #attempt = new AbortController()
  #loading: Promise<void> | undefined
  #isPaused = false
  #hasBatchSinceSeek = true
  #end = 0
  /** Whether the loader knows where the partition starts. */
  #hasStart = false
  /** Until then, a seek would go to the oldest message, and that would pass for the group's offset. */
  #hasAskedGroup = false
  /** Why the rows that were read last are not stored. */
  #channelFailure: StreamingIngestError | undefined
  #hasStoppedSink = false
  /** How far a topic that has been made anew was read. It is set for as long as rows of the old one are pending. */
  #oldEnd: number | undefined

  constructor(
    readonly id: TopicPartition,
    readonly topic: Topic,
    private readonly owner: PartitionOwner,
  ) {
    this.#writer = topic.newWriter(id.partition, this)
    this.#loader = new Loader(this.#writer, owner.handlers, topic.metrics)
    const { channelName } = this.#writer
    this.#history = channelName === undefined ? undefined : new ChannelHistory(id, channelName)
    topic.partitions.add(this)
    topic.metrics.partitions.add(this)
    this.#open(async () => {
      this.groupOffset.value = await owner.source.groupOffset(id)
      this.#cursor.next ??= this.groupOffset.value
      this.#hasAskedGroup = true
    })
  }

  /** Every message before this offset is stored, or was skipped. */
  get #storedBefore(): number | undefined {
    if (this.#oldEnd !== undefined) return 0
    return this.#hasStart ? Math.min(this.#loader.firstUnhandled, this.#writer.firstPending) : undefined
  }

  get lag(): number {
    return Math.max(0, this.#end - (this.#storedBefore ?? this.#cursor.next ?? this.#end))
  }

  get isConfirmed(): boolean {
    return this.#cursor.isConfirmed
  }

  get hasPosition(): boolean {
    return this.#cursor.next !== undefined
  }

  /** Opens the writer after `prepare`, and reads on from where the destination stands. */
  #open(prepare: (signal: AbortSignal) => Promise<void>): void {
    this.#attempt.abort()
    this.#attempt = new AbortController()
    const { signal } = this.#attempt
    this.opening = this.#keepOpening(prepare, signal).then(
      () => {
        if (signal.aborted) return
        this.opening = undefined
        this.#seek()
        this.resumeIfReady()
      },
      (error) => void (signal.aborted || this.#stopSink(error)),
    )
  }

  async #keepOpening(prepare: (signal: AbortSignal) => Promise<void>, signal: AbortSignal): Promise<void> {
    await prepare(signal)
    for (;;) {
      signal.throwIfAborted()
      const before = this.#storedBefore
      try {
        const stored = await this.#writer.open(signal)
        signal.throwIfAborted()
        this.#channelFailure = undefined
        this.#hasStart = false
        if (stored) this.startsFromGroup = false
        // A channel that has lost its offset leaves this member knowing more than the group does.
        const start = stored ?? { next: before ?? this.#cursor.next }
        this.#cursor = new Cursor(start)
        if (start.next !== undefined) this.#startAt(start.next, stored !== undefined)
        return
      } catch (error) {
        if (signal.aborted || !(error as StreamingIngestError).retryable) throw error
        this.owner.warn(`A channel is not open yet, and the sink keeps trying. ${(error as Error).message}`, 'open')
        await this.owner.confirmMembership({ signal })
      }
    }
  }

  #startAt(offset: number, isFromChannel: boolean): void {
    const groupHasOffset = this.owner.source.tellsGroupOffsets ? this.groupOffset.value !== undefined : undefined
    const warning = this.#history?.onStart(offset, isFromChannel, groupHasOffset)
    if (warning) this.owner.warn(warning)
    this.#loader.startAt(offset)
    this.#hasStart = true
  }

  onChannelFailed(error: StreamingIngestError, isRowAtFault: boolean): void {
    this.#channelFailure = error
    if (this.#loader.isClosing) {
      this.#attempt.abort()
      return
    }
    const reasonToStop = isRowAtFault ? undefined : this.#history?.onFailure(error, this.#storedBefore ?? 0)
    if (reasonToStop) {
      this.#stopSink(reasonToStop)
      return
    }
    const plan = 'The sink opens it again, if the partition is still its own.'
    this.owner.warn(`The channel of ${describe(this.id)} failed. ${plan} ${error.message}`, 'channel')
    // Another member may have taken the channel because the partition is now its own.
    this.#open((signal) => this.owner.confirmMembership({ signal }))
  }

  onRowFailed(failed: RowFailure): void {
    const [{ error, kind }, { offset }] = [failed, failed.message]
    this.#loader.failures.set(offset, failed)
    if (!this.topic.partitions.has(this)) {
      this.#stopListening()
      return
    }
    if (this.#writer.channelName !== undefined || this.#hasStoppedSink) return
    if (kind === 'lasting') {
      this.#stopSink(error)
    } else if (kind === 'passing') {
      if (!this.#loader.isHeldUp) this.owner.warn(`Rows failed, and will be sent again. ${error.message}`, 'rows')
      this.#loader.isHeldUp = true
    } else if (!this.owner.handlers.onBadMessage) {
      this.topic.metrics.bad++
      this.#stopSink(badMessage({ ...this.id, offset }, error))
    }
  }

  #stopSink(error: unknown): void {
    this.#hasStoppedSink = true
    this.#attempt.abort()
    this.owner.fail(error)
    this.#waiters.check()
  }

  get #canTake(): boolean {
    const { isHeldUp, isClosing, failures } = this.#loader
    // During a close, the partition that has stalled the topic may be waiting for that close.
    const isWanted = isClosing ? failures.size > 0 : !this.topic.isStalled
    return isWanted && !this.#hasStoppedSink && !this.opening && !this.#loading && !isHeldUp
  }

  onBatch(batch: Batch): Promise<void> | undefined {
    this.#hasBatchSinceSeek = true
    if (batch.end >= 0) this.#end = batch.end
    if (this.opening) return this.#waitForOpen(this.opening, batch)
    if (this.#hasStoppedSink) return void this.pause()
    if (!this.#follows(batch)) return
    if (!this.#canTake) return void this.pause()
    this.#loader.forgetFailures(this.#cursor.next as number, batch.next, batch)
    this.#cursor.advance(batch, timers.nowMs())
    const { signal } = this.#attempt
    const loading = this.#loader
      .load(batch, signal)
      .catch((error) => void (signal.aborted || this.#stopSink(error)))
      .then(() => {
        this.#loading = undefined
        this.#readFailuresAgain()
        this.resumeIfReady()
        this.#waiters.check()
      })
    this.#loading = loading
    return endsWithin(loading, PAUSE_AFTER_MS).then((hasEnded) => void (hasEnded || this.topic.stallUntil(loading)))
  }

  /** The batch is dropped either way, because the open ends with a seek. */
  async #waitForOpen(opening: Promise<void>, { from }: Batch): Promise<void> {
    this.#cursor.next ??= from
    if (!this.#isPaused) await endsWithin(opening, PAUSE_AFTER_MS)
    if (this.opening) this.pause()
  }

  #follows(batch: Batch): boolean {
    const verdict = this.#cursor.check(batch, timers.nowMs())
    const next = this.#cursor.next as number
    if (verdict === 'unexpected') this.#seek()
    else if (verdict === 'replaced') this.#onReplaced(next)
    else if (verdict === 'deleted') return this.#passDeleted(next, batch)
    if (verdict !== 'follows') return false
    if (!this.#hasStart) this.#startAt(next, false)
    this.groupOffset.onBatchFollowed()
    return true
  }

  #passDeleted(next: number, batch: Batch): boolean {
    const { from } = batch
    // Snowflake's offset moves only with a row, and the group's passes skipped messages too.
    if (from <= (this.groupOffset.value ?? -1)) this.owner.warn(reports.deletedBehindGroup(this.id, next, from))
    else this.owner.reportLoss(this.topic, reports.deleted(this.id, next, from))
    this.#loader.forgetFailures(next, from)
    this.#cursor = new Cursor({ next: from })
    return this.#follows(batch)
  }

  #onReplaced(next: number): void {
    const { channelName } = this.#writer
    if (channelName !== undefined) {
      this.topic.isReplaced = true
      this.pause()
      this.#stopSink(reports.notTheSameTopic(this.id, channelName, next))
      return
    }
    this.owner.warn(reports.readingAgain(this.id))
    this.#oldEnd = Math.max(next, this.#loader.handledBefore)
    this.groupOffset.onLost()
    this.#open(async (signal) => {
      await this.#writer.open(signal)
      this.#leaveOldTopic()
    })
  }

  #leaveOldTopic(): void {
    if (this.#oldEnd === undefined) return
    if (this.#hasLostOldRows) {
      const from = Math.min(this.#loader.firstUnhandled, this.#writer.firstPending)
      this.owner.reportLoss(this.topic, reports.replacedTooSoon(this.id, from))
    }
    this.#loader.startOver()
    this.#oldEnd = undefined
  }

  get #hasLostOldRows(): boolean {
    return this.#oldEnd !== undefined && this.#loader.firstUnhandled < this.#oldEnd
  }

  /** Rows of a topic that was made anew are pending. Nobody can read them again, so their failure is a loss. */
  get awaitsOldRows(): boolean {
    return this.#oldEnd !== undefined && this.#writer.firstPending !== Infinity
  }

  #seek(): void {
    if (!this.#hasAskedGroup) return
    this.#hasBatchSinceSeek = false
    this.owner.source.seek(this.id, this.#cursor.startSeek(timers.nowMs()))
  }

  pause(): void {
    if (!this.topic.partitions.has(this)) return
    this.#isPaused = true
    this.owner.source.pause(this.id)
  }

  resumeIfReady(): void {
    if (!this.#isPaused || !this.#canTake) return
    this.#isPaused = false
    this.#fetchAgain()
  }

  /** A paused partition drops its batches, and its topic may have been made anew meanwhile. */
  #fetchAgain(): void {
    if (this.#hasBatchSinceSeek) this.#seek()
    this.owner.source.resume(this.id)
  }

  /** A partition that cannot take a batch fetches one all the same, to learn its lag and whether messages were deleted. */
  peek(): void {
    if (this.#isPaused || this.opening || this.#cursor.isWorthRechecking(timers.nowMs())) this.#fetchAgain()
  }

  warnIfStuck(): void {
    const call = this.#loader.callSlowerThan(SLOW_CALL_MS)
    if (call) this.owner.warn(reports.stuck(this.id, call), 'stuck')
  }

  /** The member has kept the partition through a rebalance, so its writer goes on. */
  onAssignedAgain(): void {
    this.#history?.onRebalance()
    this.#seek()
    if (this.#isPaused) this.pause()
  }

  onReset(): void {
    this.groupOffset.onLost()
    this.#cursor.onReset()
  }

  /** For when the source is not busy with a backlog, which would explain why a seek has had no answer. */
  probeIfUnanswered(): void {
    if (this.#isPaused || !this.#canTake || !this.#cursor.startProbe(timers.nowMs())) return
    this.owner.source.seek(this.id, 0)
  }

  /** Called every second, which is also the pause before rows that failed in an outage are sent again. */
  tick(): void {
    if (!this.#loader.isHeldUp) this.#readFailuresAgain()
    else if (!this.opening && !this.#loading && this.#writer.firstPending === Infinity) this.#goBack()
    this.resumeIfReady()
    this.#waiters.check()
  }

  /** A message is not kept while its row is pending, because it would keep its whole fetch in memory. */
  #readFailuresAgain(): void {
    const [loader, next] = [this.#loader, this.#cursor.next ?? 0]
    if (loader.failures.size === 0 || loader.isHeldUp || this.opening || this.#loading) return
    // Going back in the middle of a second reading could keep the partition from ever getting further.
    if (next >= loader.handledBefore && next > loader.firstUnhandled) this.#goBack()
  }

  #goBack(): void {
    const { firstUnhandled: next, failures } = this.#loader
    this.#loader.isHeldUp = false
    this.#cursor = new Cursor({ next, last: failures.get(next)?.message })
    this.#seek()
    this.resumeIfReady()
  }

  offsetToCommit(isRefresh: boolean): number | undefined {
    // A sink with a new name starts from the group's offset, which must not be one from the old topic.
    if (this.topic.isReplaced) return 0
    return this.groupOffset.toCommit(this.#storedBefore, isRefresh && this.isConfirmed)
  }

  stopReading(): void {
    this.#loader.isClosing = true
    if (this.opening) this.#attempt.abort()
  }

  /** Rejects unless every row that was appended is stored, or the partition has gone to another member. */
  async finish(wait: WaitOptions): Promise<void> {
    const rest = remaining(wait)
    await this.#writer.finish(wait)
    if (this.#writer.channelName === undefined) return this.#finishFailures(rest)
    if (this.#channelFailure?.errorCode === 'InvalidChannelError' && !this.#hasStoppedSink) {
      await this.owner.confirmMembership(rest()).catch(() => {})
    }
    if (this.#channelFailure && !this.#isOver) throw this.#channelFailure
  }

  get #isOver(): boolean {
    return this.#hasStoppedSink || !this.topic.partitions.has(this)
  }

  /** The group's offset cannot pass a row that has failed, so leaving one would copy all the rows after it. */
  async #finishFailures(rest: () => WaitOptions): Promise<void> {
    const loader = this.#loader
    const cannotResend = () => this.#isOver || this.#oldEnd !== undefined
    const isDone = () => loader.failures.size === 0 || cannotResend() || !!loader.callSlowerThan(SLOW_CALL_MS)
    const needsFlush = () => loader.isHeldUp && this.#writer.firstPending !== Infinity
    const timedOut = () =>
      loader.unsent ?? failure('ChannelWaitForFlushTimeout', 'onBadMessage had not taken every bad message in time.')
    while (!isDone()) {
      this.#readFailuresAgain()
      this.resumeIfReady()
      await this.#waiters.until(() => isDone() || needsFlush(), rest(), timedOut)
      await this.#writer.finish(rest())
    }
    if (loader.unsent && !cannotResend()) throw loader.unsent
  }

  /** Whoever has the partition next reads again whatever is not stored, except for the rows of an old topic. */
  release(): void {
    this.topic.partitions.delete(this)
    this.topic.metrics.partitions.delete(this)
    this.#loader.isClosing = true
    this.#attempt.abort()
    if (this.#hasLostOldRows || !this.awaitsOldRows) this.#stopListening()
    this.#waiters.check()
  }

  #stopListening(): void {
    this.#leaveOldTopic()
    this.#loader.failures.clear()
    this.#writer.abandon()
  }
}
