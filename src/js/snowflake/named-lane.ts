import { types } from 'node:util'
import type { ErrorCode, ErrorData, StreamingIngestError } from '../errors'
import { failure, failureFrom, refusal } from '../errors'
import type { Notice, Progress } from '../native/bridge'
import { type Encode, manyRows } from '../pipeline/intake'
import { Lane } from '../pipeline/lane'
import type { Listener } from '../pipeline/ledger'
import type { SuccessDetail } from '../pipeline/reporter'
import type { WaitOptions } from '../wait'

export interface NamedAppend {
  rows: readonly unknown[]
  /** Whether the caller gave one row rather than an array, for messages. */
  isSingle: boolean
  start: string | undefined
  end: string | undefined
}

const withOffsets: Encode<NamedAppend> = (writer, { rows, isSingle, start, end }, budget) => {
  const before = writer.textBytes
  if (isSingle) writer.writeRow(rows[0])
  else if (writer.exceedsRowLimit(before, manyRows(writer, rows, budget))) {
    throw refusal('InvalidArgument', 'These rows pass 15 MiB, and one append travels as one request. Append fewer.')
  }
  writer.endAppend(start, end)
  return rows.length
}

/** A lane whose rows are settled by their commit, and which also knows what the service has merely accepted. */
export class NamedLane extends Lane {
  #progress: Progress = { acceptedBefore: 0, committedOffset: null, lastPollError: null }
  /** How many uncommitted rows carry each offset. */
  readonly #uncommitted = new Map<unknown, number>()
  #stoppedBy: ErrorData | undefined

  readonly #onCommitted = ({ appendTokens }: SuccessDetail) => {
    for (const offset of appendTokens) {
      const rows = (this.#uncommitted.get(offset) ?? 0) - 1
      if (rows > 0) this.#uncommitted.set(offset, rows)
      else this.#uncommitted.delete(offset)
    }
  }

  /** A channel that failed may belong to another writer by now. */
  get hasFailed(): boolean {
    return this.#stoppedBy?.code.startsWith('Closed') === false
  }

  openedAt(committedOffset: string | null): void {
    this.reporter.onSuccess = this.#onCommitted
    this.#progress.committedOffset = committedOffset
  }

  appendWithOffsets(append: NamedAppend, listener: Listener): void {
    const { end, rows } = append
    this.checkOpen('not-stored')
    if (listener && (this.#uncommitted.has(end) || end === this.#progress.committedOffset)) {
      throw refusal(
        'InvalidArgument',
        'offsetToken is in use already, so its commit would prove nothing. Use a new one.',
      )
    }
    this.append(withOffsets, append, listener, end)
    if (end !== undefined) this.#uncommitted.set(end, (this.#uncommitted.get(end) ?? 0) + rows.length)
  }

  waitForAcceptance(wait: WaitOptions): Promise<void> {
    this.flush()
    const { end } = this.intake.ledger.open
    return this.#waitFor(() => this.#progress.acceptedBefore >= end, wait, 'ChannelWaitForFlushTimeout')
  }

  waitForCommit(isCommitted: (offset: string | null) => boolean, wait: WaitOptions): Promise<void> {
    this.flush()
    const isDone = () => {
      const answer: unknown = isCommitted(this.#progress.committedOffset)
      // A promise is truthy, and would pass for a commit.
      if (types.isPromise(answer)) throw failure('InvalidArgument', "waitForCommit's function must not be async.")
      return Boolean(answer)
    }
    return this.#waitFor(isDone, wait, 'ChannelWaitForCommitTimeout')
  }

  #waitFor(isDone: () => boolean, wait: WaitOptions, timeoutCode: ErrorCode): Promise<void> {
    const check = () => {
      if (isDone()) return true
      if (this.#stoppedBy) throw this.#heard(failureFrom(this.#stoppedBy))
      return false
    }
    return this.waiters.until(check, wait, () => this.timedOut(wait, timeoutCode))
  }

  protected override timedOut(wait: WaitOptions, code: ErrorCode): StreamingIngestError {
    const { committedOffset, lastPollError } = this.#progress
    const offset = committedOffset === null ? 'none' : JSON.stringify(committedOffset)
    return failure(
      code,
      `After ${wait.timeoutMs} ms, the last committed offset is ${offset}, and ${this.intake.ledger.pendingRows} rows ` +
        `await their commit. ${lastPollError ? `The last status poll to fail: ${lastPollError}` : 'Wait longer.'}`,
    )
  }

  override checkOpen(outcome?: 'not-stored'): void {
    if (this.closedBy) throw this.#heard(failureFrom(this.closedBy, outcome))
  }

  /** A caller who has been told of the channel's failure need not hear it again from `close`. */
  #heard(error: StreamingIngestError): StreamingIngestError {
    if (!error.errorCode.startsWith('Closed')) this.reporter.unreported = undefined
    return error
  }

  override onNotice(notice: Notice): void {
    if (notice.type === 'progress') this.#progress = notice.progress
    if (notice.type === 'stopped') {
      // Programs written for Snowflake's SDK reopen on this code, whatever the cause was.
      this.closedBy ??= { ...notice.error, code: 'InvalidChannelError' }
      this.#stoppedBy = notice.error
      this.#uncommitted.clear()
    }
    super.onNotice(notice)
  }
}
