import type { Delivery, OwnLeg } from '../channel/delivery'
import type { Settlement, Tally } from '../channel/ledger'
import { checkRows, failure, isBadRow, isRowFault, StreamingIngestError, Waiters } from '../core'
import type { WaitOptions } from '../wait'
import type { MessageId } from './offset-token'
import { encoderOf, withoutByteOrderMark } from './rows'
import type { RowFailure, Writer, WriterListener } from './writer'

/** The user's own channel has no buffer that could be full, so it is given only so many rows at a time. */
const MOST_PENDING_IN_OWN_CHANNEL = 10_000

/** The error itself, or those of the legs that failed if it is a fan-out's. */
const causesOf = (error: StreamingIngestError): StreamingIngestError[] =>
  error.legs ? Object.values(error.legs).flatMap((leg) => (leg ? causesOf(leg) : [])) : [error]

const isAboutTheRow = (error: StreamingIngestError) => isRowFault(error) || isBadRow(error)

/** Snowpipe does not say which of a file's rows it rejected, and sending them all again would only copy the others. */
const isPartialLoad = (error: StreamingIngestError) => error.serverCode === 'PARTIALLY_LOADED'

/** What the user's own channel threw may quote the row, and a fan-out's message would repeat it. */
function withoutOwnText(error: StreamingIngestError): StreamingIngestError {
  const cause = causesOf(error).find((each) => !(each instanceof StreamingIngestError))
  return cause ? failure('FanOutError', 'A channel of your own failed. See `cause`.', { cause }) : error
}

function rowFailureOf({ offset, timestamp }: MessageId, error: StreamingIngestError): RowFailure {
  const causes = causesOf(error)
  const mayPass = causes.every((each) => each.retryable || isAboutTheRow(each) || isPartialLoad(each))
  const kind = causes.every(isAboutTheRow) ? 'bad' : mayPass ? 'passing' : 'lasting'
  return { message: { offset, timestamp }, kind, error: withoutOwnText(error), legs: error.legs }
}

/** Hears what became of one message's row. It does not keep the message, which would keep its whole fetch in memory. */
class Receipt implements Tally, MessageId {
  readonly isAwaited = true
  readonly isHandled = true
  readonly bytes = 256

  constructor(
    private readonly writer: UnorderedWriter,
    readonly offset: number,
    readonly timestamp: number,
  ) {}

  settle(_rows: number, { error }: Settlement): boolean {
    return this.writer.settle(this, error)
  }
}

/** At least once: an offset counts as stored when its row and all earlier ones are acknowledged. */
export class UnorderedWriter implements Writer {
  readonly #pending = new Set<number>()
  readonly #waiters = new Waiters()
  readonly #ownLegs: readonly OwnLeg[]
  #isAbandoned = false

  constructor(
    private readonly delivery: Delivery,
    private readonly listener: WriterListener,
  ) {
    this.#ownLegs = delivery.ownLegs ?? []
  }

  get firstPending(): number {
    let first = Infinity
    for (const offset of this.#pending) if (offset < first) first = offset
    return first
  }

  async open(signal: AbortSignal): Promise<undefined> {
    await this.finish({ signal })
  }

  append(
    given: unknown,
    message: MessageId,
    _: number,
    signal: AbortSignal,
    earlier?: RowFailure,
  ): Promise<void> | undefined {
    const [{ delivery }, encode] = [this, encoderOf(given)]
    const receipt = new Receipt(this, message.offset, message.timestamp)
    const hasOwnLeg = this.#ownLegs.length > 0
    if (hasOwnLeg) checkRows(encode, given)
    const row = hasOwnLeg ? withoutByteOrderMark(given) : given
    let waiting: Promise<void> | undefined
    this.#pending.add(message.offset)
    try {
      // The legs that have the row must not get it again each time that another fails.
      waiting = earlier?.legs
        ? delivery.resendWhenRoom?.(encode, row, receipt, signal, earlier.legs)
        : delivery.appendWhenRoom(encode, row, receipt, signal)
    } catch (error) {
      const failed = rowFailureOf(receipt, error as StreamingIngestError)
      if (failed.kind !== 'passing') this.#refuse(receipt, error)
      this.listener.onRowFailed({ ...failed, legs: failed.legs ?? earlier?.legs })
      this.settle(receipt, undefined)
    }
    if (waiting) return waiting.catch((error: unknown) => this.#refuse(receipt, error))
    for (const leg of this.#ownLegs) waiting ??= leg.waitIfBehind(MOST_PENDING_IN_OWN_CHANNEL, signal)
    return waiting
  }

  #refuse(message: MessageId, error: unknown): never {
    this.settle(message, undefined)
    throw withoutOwnText(error as StreamingIngestError)
  }

  /** Says whether a failure is taken care of. If not, the channel logs it, and its next flush rejects. */
  settle(message: MessageId, error: StreamingIngestError | undefined): boolean {
    const isRejected = error !== undefined && causesOf(error).every(isPartialLoad)
    this.#pending.delete(message.offset)
    if (error && !isRejected && !this.#isAbandoned) this.listener.onRowFailed(rowFailureOf(message, error))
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
