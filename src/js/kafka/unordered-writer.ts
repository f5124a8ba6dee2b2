import type { Delivery } from '../channel/delivery'
import type { Settlement, Tally } from '../channel/ledger'
import { failure, isBadRow, isRowFault, type StreamingIngestError, Waiters } from '../core'
import type { WaitOptions } from '../wait'
import type { Landmark } from './offset-token'
import { encoderOf } from './rows'
import type { Writer, WriterListener } from './writer'

/** Whether `test` holds for the error, or for that of every leg that failed if it is a fan-out's. */
function holdsForAll(error: StreamingIngestError, test: (error: StreamingIngestError) => boolean): boolean {
  return error.legs ? Object.values(error.legs).every((leg) => !leg || holdsForAll(leg, test)) : test(error)
}

const isAboutTheRow = (error: StreamingIngestError) => isRowFault(error) || isBadRow(error)

/** Whether it is worth reading the message again. Otherwise someone has to fix the destination first. */
export const isRecoverable = (error: StreamingIngestError): boolean =>
  holdsForAll(error, (each) => each.retryable || isAboutTheRow(each))

/** Snowpipe does not say which of a file's rows it rejected, and sending them all again would only copy the others. */
const isPartialLoad = (error: StreamingIngestError) => error.serverCode === 'PARTIALLY_LOADED'

/** Hears what became of one message's row. */
class Receipt implements Tally {
  readonly isAwaited = true
  readonly bytes = 256

  constructor(
    private readonly writer: UnorderedWriter,
    private readonly offset: number,
  ) {}

  get isHandled(): boolean {
    return true
  }

  settle(_rows: number, { error }: Settlement): boolean {
    return this.writer.settle(this.offset, error)
  }
}

/** At least once: an offset counts as stored when its row and all earlier ones are acknowledged. */
export class UnorderedWriter implements Writer {
  readonly #pending = new Set<number>()
  readonly #waiters = new Waiters()
  #isAbandoned = false

  constructor(
    private readonly delivery: Delivery,
    private readonly listener: WriterListener,
  ) {}

  get firstPending(): number {
    let first = Infinity
    for (const offset of this.#pending) if (offset < first) first = offset
    return first
  }

  async open(signal: AbortSignal): Promise<undefined> {
    await this.#waiters.until(() => this.#pending.size === 0, { signal })
  }

  append(row: unknown, { offset }: Landmark, _next: number, signal: AbortSignal): Promise<void> | undefined {
    this.#pending.add(offset)
    try {
      const waiting = this.delivery.appendWhenRoom(encoderOf(row), row, new Receipt(this, offset), signal)
      return waiting?.catch((error: unknown) => this.#refuse(offset, error))
    } catch (error) {
      this.#refuse(offset, error)
    }
  }

  #refuse(offset: number, error: unknown): never {
    this.settle(offset, undefined)
    throw error
  }

  /** Says whether a failure is taken care of. If not, the channel logs it, and its next flush rejects. */
  settle(offset: number, error: StreamingIngestError | undefined): boolean {
    const isRejected = error !== undefined && holdsForAll(error, isPartialLoad)
    this.#pending.delete(offset)
    if (error && !isRejected && !this.#isAbandoned) {
      this.listener.onRowFailed(offset, { error, isBad: holdsForAll(error, isAboutTheRow) })
    }
    if (this.#pending.size === 0) this.#waiters.check()
    return !isRejected
  }

  finish(wait: WaitOptions): Promise<void> {
    const timedOut = () =>
      failure('ChannelWaitForFlushTimeout', `${this.#pending.size} rows were not acknowledged in time.`)
    if (this.#pending.size > 0 && !this.delivery.isClosed) this.delivery.flush()
    return this.#waiters.until(() => this.#pending.size === 0 || this.#isAbandoned, wait, timedOut)
  }

  abandon(): void {
    this.#isAbandoned = true
    this.#waiters.check()
  }
}
