import { types } from 'node:util'
import { type Encode, manyRows } from '../channel/delivery'
import type { Resolve } from '../channel/ledger'
import { type DeliveryOptions, type DeliveryOwner, NativeDelivery } from '../channel/native-delivery'
import { type ErrorCode, failure, failureFrom, refusal, type StreamingIngestError } from '../errors'
import type { ChannelEvent } from '../native/bridge'
import type { WaitOptions } from '../wait'

export interface NamedAppend {
  rows: readonly unknown[]
  /** Whether the caller gave one row rather than an array, for messages. */
  isSingle: boolean
  start: string | undefined
  end: string | undefined
}

const withOffsets: Encode<NamedAppend> = (writer, { rows, isSingle, start, end }, maxBytes) => {
  if (isSingle) writer.writeRow(rows[0])
  else manyRows(writer, rows, maxBytes)
  if (!isSingle && writer.appendBytes <= maxBytes && writer.appendExceedsRowLimit) {
    throw refusal('InvalidArgument', 'These rows pass 15 MiB, and one append travels as one request. Append fewer.')
  }
  writer.endAppend(start, end)
  return rows.length
}

/** A channel whose rows are settled by their commit, and whose tokens are their offsets. */
export class NamedDelivery extends NativeDelivery {
  /** How many uncommitted appends end with each offset. */
  readonly #uncommitted = new Map<unknown, number>()

  constructor(owner: DeliveryOwner, options: DeliveryOptions, committedOffset: string | null) {
    super(owner, options, false)
    this.progress.committedOffset = committedOffset
    this.tracker.onSuccess = ({ appendTokens }) => {
      for (const offset of appendTokens) {
        const appends = (this.#uncommitted.get(offset) ?? 0) - 1
        if (appends > 0) this.#uncommitted.set(offset, appends)
        else this.#uncommitted.delete(offset)
      }
    }
  }

  /** A channel that failed may belong to another writer by now. */
  get hasFailed(): boolean {
    return this.stoppedBy?.code.startsWith('Closed') === false
  }

  appendWithOffsets(append: NamedAppend, resolve: Resolve | undefined): void {
    const { end } = append
    this.checkOpen('not-stored')
    if (resolve && (this.#uncommitted.has(end) || end === this.progress.committedOffset)) {
      throw refusal(
        'InvalidArgument',
        'offsetToken is in use already, so its commit would prove nothing. Use a new one.',
      )
    }
    this.append(withOffsets, append, resolve, end, 'settled')
    if (end !== undefined) this.#uncommitted.set(end, (this.#uncommitted.get(end) ?? 0) + 1)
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
      if (this.stoppedBy) throw this.#reported(failureFrom(this.stoppedBy))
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

  override checkOpen(outcome?: 'not-stored'): void {
    if (this.closedBy) throw this.#reported(failureFrom({ ...this.closedBy, outcome }))
  }

  /** A caller who has been told of the channel's failure need not hear it again from `close`. */
  #reported(error: StreamingIngestError): StreamingIngestError {
    if (!error.errorCode.startsWith('Closed')) this.tracker.unreported = undefined
    return error
  }

  protected override onEvent(event: ChannelEvent): number {
    if (event.type === 'stopped') {
      // Programs written for Snowflake's SDK reopen on this code, whatever the cause was.
      this.closedBy ??= { ...event.error, code: 'InvalidChannelError' }
      this.#uncommitted.clear()
    }
    return super.onEvent(event)
  }
}
