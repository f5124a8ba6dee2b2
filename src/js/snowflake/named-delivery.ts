import { types } from 'node:util'
import { type Encode, manyRows } from '../channel/delivery'
import type { Resolve, Tally } from '../channel/ledger'
import { type DeliveryOptions, type DeliveryOwner, NativeDelivery } from '../channel/native-delivery'
import type { ChunkWriter } from '../encode/writer'
import { type ErrorCode, type ErrorData, failure, failureFrom, refusal, type StreamingIngestError } from '../errors'
import type { ChannelEvent } from '../native/bridge'
import type { Slices } from '../native/event-queue'
import type { WaitOptions } from '../wait'
import { UncommittedOffsets } from './uncommitted-offsets'

/** What a Named channel's commit handler is given. */
export interface CommitDetail {
  /** Every row up to the one with this offset is in the table. */
  offsetToken: string
}

/** What a Named channel's error handler is given. */
export interface ChannelErrorDetail {
  /** Why the channel ended. */
  error: StreamingIngestError
  /** The last offset known to be committed, or `null`. Later ones may be too, so resume from the next open's status. */
  lastCommittedOffsetToken: string | null
}

export interface NamedAppend<T> {
  encode: Encode<T>
  input: T
  start: string | undefined
  end: string | undefined
}

function withOffsets<T>(writer: ChunkWriter, { encode, input, start, end }: NamedAppend<T>, maxBytes: number): number {
  const rows = encode(writer, input, maxBytes)
  if (encode === manyRows && writer.appendBytes <= maxBytes && writer.appendExceedsRowLimit) {
    throw refusal('InvalidArgument', 'These rows pass 15 MiB, and one append travels as one request. Append fewer.')
  }
  writer.endAppend(start, end)
  return rows
}

/** An append that is joined to others costs almost nothing but its rows. */
const JOINED: Tally = { isAwaited: false, bytes: 8, settle: () => false }
/** By the writer's estimate, no shorter row can be too large for a request. */
const LARGE_ROW_BYTES = 2 ** 17

interface JoinedAppend<T> {
  encode: Encode<T>
  input: T
  offset: string
  isLargeRow: boolean
}

function withJoinedOffset<T>(writer: ChunkWriter, append: JoinedAppend<T>, maxBytes: number): number {
  const rows = append.encode(writer, append.input, maxBytes)
  append.isLargeRow = rows === 1 && writer.appendBytes >= LARGE_ROW_BYTES
  writer.endAppend(append.offset, append.offset, true)
  return rows
}

/** A channel whose rows are settled by their commit. */
export class NamedDelivery extends NativeDelivery {
  onCommit: ((detail: CommitDetail) => unknown) | undefined
  onError: ((detail: ChannelErrorDetail) => unknown) | undefined
  /** The offset of the append that failed the channel, if its own size or content did. */
  offsetAtFault: string | undefined
  readonly #uncommitted = new UncommittedOffsets()
  /** The handler that is to hear of the rows that have failed, once the channel has stopped. */
  #heardBy: { handler: NamedDelivery['onError']; error: StreamingIngestError } | undefined
  #wasThrown = false

  constructor(owner: DeliveryOwner, options: DeliveryOptions, committedOffset: string | null) {
    super(owner, options, false)
    this.progress.committedOffset = committedOffset
  }

  /** A channel that failed may belong to another writer by now. */
  get hasFailed(): boolean {
    return this.stoppedBy?.code.startsWith('Closed') === false
  }

  get isRecovering(): boolean {
    return this.progress.isRecovering && !this.isClosed
  }

  get committedOffset(): string | null {
    return this.progress.committedOffset
  }

  override isReadyAfter(rows: number): boolean {
    return this.progress.accepted >= rows
  }

  appendWithOffsets<T>(append: NamedAppend<T>, resolve: Resolve | undefined): void {
    const { end } = append
    this.checkOpen('not-stored')
    if (resolve && (end === this.progress.committedOffset || this.#uncommitted.has(end as string))) {
      throw refusal(
        'InvalidArgument',
        'offsetToken is in use already, so its commit would prove nothing. Use a new one.',
      )
    }
    this.append(withOffsets, append, resolve, undefined, 'settled')
    if (end !== undefined) this.#uncommitted.add(end, this.tracker.nextRow)
  }

  /**
   * For a source whose offsets are all new, and that waits for no row of its own. Small appends are kept as one, so
   * the buffer holds several times as many rows while they await their commit.
   */
  appendJoined<T>(encode: Encode<T>, input: T, offset: string): void {
    const append: JoinedAppend<T> = { encode, input, offset, isLargeRow: false }
    this.append(withJoinedOffset, append, JOINED, undefined, 'settled')
    if (append.isLargeRow) this.#uncommitted.add(offset, this.tracker.nextRow)
  }

  waitForAcceptance(wait: WaitOptions): Promise<void> {
    const end = this.tracker.nextRow
    return this.#waitFor(() => this.progress.accepted >= end, wait, 'ChannelWaitForFlushTimeout')
  }

  waitForCommit(isCommitted: (offset: string | null) => boolean, wait: WaitOptions): Promise<void> {
    const isDone = () => {
      const answer: unknown = isCommitted(this.progress.committedOffset)
      // A promise is truthy, and would pass for a commit.
      if (types.isPromise(answer)) throw failure('InvalidArgument', "waitForCommit's function must not be async.")
      return Boolean(answer)
    }
    return this.#waitFor(isDone, wait, 'ChannelWaitForCommitTimeout')
  }

  #waitFor(isDone: () => boolean, wait: WaitOptions, timeoutCode: ErrorCode): Promise<void> {
    this.flush()
    const check = () => {
      if (isDone()) return true
      if (this.stoppedBy) throw this.closedError(this.stoppedBy)
      return false
    }
    return this.waiters.until(check, wait, () => this.timedOut(wait, timeoutCode))
  }

  protected override timedOut(wait: WaitOptions, code: ErrorCode): StreamingIngestError {
    const { committedOffset, lastPollError } = this.progress
    const offset = committedOffset === null ? 'none' : JSON.stringify(committedOffset)
    return failure(
      code,
      `After ${wait.timeoutMs} ms, the last committed offset is ${offset}, and ${this.pendingRows} rows ` +
        `await their commit. ${lastPollError ? `The last status poll to fail: ${lastPollError}` : 'Wait longer.'}`,
    )
  }

  /** A caller who has been told of the channel's failure need not hear it again from `close`. */
  protected override closedError(reason: ErrorData): StreamingIngestError {
    const error = failureFrom(reason)
    this.#wasThrown ||= !error.errorCode.startsWith('Closed')
    if (this.#wasThrown) this.tracker.unreported = undefined
    return error
  }

  protected override reportUnhandled(error: StreamingIngestError, rows: number): void {
    if (this.onError) this.#heardBy ??= { handler: this.onError, error }
    else super.reportUnhandled(error, rows)
    if (this.#wasThrown) this.tracker.unreported = undefined
  }

  protected override *onEvent(event: ChannelEvent): Slices {
    const { committedOffset: before, settled } = this.progress
    // One failed batch fails the channel, and whoever hears of it may open the channel again at once.
    const reason = event.type === 'stopped' ? event.error : event.type === 'report' ? event.report.error : null
    // Programs written for Snowflake's SDK reopen on this code, whatever the cause was.
    if (reason) this.refuseAppends({ ...reason, code: 'InvalidChannelError' })
    if (event.type === 'report' && reason?.isRowAtFault)
      this.offsetAtFault = this.#uncommitted.endingAt(event.report.end)
    yield* super.onEvent(event)
    const offsetToken = this.progress.committedOffset
    if (this.progress.settled > settled) this.#uncommitted.commitBefore(this.progress.settled)
    if (offsetToken !== before && offsetToken !== null)
      this.tracker.callHandler('commit', this.onCommit, { offsetToken })
    if (event.type === 'stopped') this.#onStopped(event.error)
  }

  #onStopped(reason: ErrorData): void {
    this.#uncommitted.commitBefore(Infinity)
    const { handler, error } = this.#heardBy ?? { handler: this.onError, error: this.hasFailed && failureFrom(reason) }
    if (error) this.tracker.callHandler('error', handler, { error, lastCommittedOffsetToken: this.committedOffset })
  }
}
