import type { BinaryInputFormat } from '../encode/special'
import { type ErrorCode, type ErrorData, failure, failureFrom, type StreamingIngestError } from '../errors'
import { callGuarded, log } from '../log'
import type { Bridge, ChannelListener, Report } from '../native/bridge'
import { Waiters, type WaitOptions } from '../wait'
import type { Budget } from './budget'
import { type Encode, Intake } from './intake'
import type { Listener } from './ledger'

/** One request's acknowledged appends. */
export interface SuccessDetail {
  /** The tokens of those appends, except null and absent ones. */
  appendTokens: unknown[]
  /** The request's id, the same across its retries. */
  requestId: string
  /** Above zero, the table may hold these rows more than once. */
  retryCount: number
}

/** One request's failed appends. */
export interface ErrorDetail extends SuccessDetail {
  error: StreamingIngestError
  /** Every row of the failed request as JSON text, for a dead-letter store. */
  rows: string[]
}

/** A channel's rows, from the append to the outcome. The public channel classes are thin layers over it. */
export class Lane implements ChannelListener {
  readonly id: number
  onSuccess: ((detail: SuccessDetail) => unknown) | undefined
  onError: ((detail: ErrorDetail) => unknown) | undefined
  /** Why appends are refused, once they are. */
  closedBy: ErrorData | undefined

  protected readonly intake: Intake
  protected readonly waiters = new Waiters()
  #isStopped = false
  /** The first failure that nobody has heard of, until a flush rejects with it. */
  #unreported: StreamingIngestError | undefined
  /** Every flush under way hears of a failure, not only the first to end. */
  readonly #flushes = new Set<{ error?: StreamingIngestError }>()

  constructor(
    readonly bridge: Bridge,
    private readonly budget: Budget,
    binaryFormat: BinaryInputFormat,
  ) {
    this.id = bridge.listen(this)
    this.intake = new Intake(bridge, budget, this.id, binaryFormat)
  }

  checkOpen(): void {
    if (this.closedBy) throw failureFrom(this.closedBy)
  }

  append<T>(encode: Encode<T>, input: T, listener: Listener, token: unknown): void {
    if (this.closedBy !== undefined) throw failureFrom(this.closedBy, 'not-stored')
    this.intake.append(encode, input, listener, token)
  }

  flush(): void {
    this.intake.flush()
  }

  /** Covers only the rows appended so far. Rejects with a failure that nothing else has reported. */
  async waitForFlush(wait: WaitOptions, timeoutCode: ErrorCode): Promise<void> {
    const { ledger } = this.intake
    this.flush()
    const end = ledger.open.end
    const seen = { error: this.#unreported }
    const timedOut = () => {
      const pending = `${ledger.pendingRows} rows are not yet acknowledged`
      return failure(timeoutCode, `After ${wait.timeoutMs} ms, ${pending}. Check the log for retries, or wait longer.`)
    }
    this.#flushes.add(seen)
    try {
      await this.waiters.until(() => ledger.settledBefore >= end, wait, timedOut)
    } finally {
      this.#flushes.delete(seen)
    }
    if (!seen.error) return
    if (seen.error === this.#unreported) this.#unreported = undefined
    throw seen.error
  }

  waitForCapacity(wait: WaitOptions): Promise<void> {
    const hasRoom = () => {
      this.checkOpen()
      return this.budget.hasRoom()
    }
    const timedOut = () => failure('ReceiverSaturated', `The buffer is still full after ${wait.timeoutMs} ms.`)
    return this.budget.waiters.until(hasRoom, wait, timedOut)
  }

  refuseAppends(code: ErrorCode, message: string): void {
    this.closedBy ??= { code, message }
    this.budget.waiters.check()
  }

  /** Waits for pending rows if asked to, fails what is left, and throws any failure that nobody has heard of. */
  async close(wait: WaitOptions | undefined, timeoutCode: ErrorCode): Promise<void> {
    // A getter may close in the middle of a row. That row comes first.
    await undefined
    const failed = wait && (await this.waitForFlush(wait, timeoutCode).catch((error: Error) => error))
    const error = this.#unreported ?? failed
    this.intake.handOver()
    this.bridge.native.stop(this.id, 'The client closed before these rows were acknowledged. See `outcome`.')
    this.bridge.hold(this, true)
    await this.waiters.until(() => this.#isStopped)
    this.bridge.hold(this, false)
    if (error) throw error
  }

  onReport(report: Report): void {
    const { start, end, requestId, retryCount } = report
    if (report.verdict === 'durable') {
      const settled = this.intake.ledger.settle(report, undefined, this.onSuccess !== undefined)
      this.#callHandler(this.onSuccess, { appendTokens: settled.tokens, requestId, retryCount: settled.retryCount })
    } else {
      const error = failureFrom(report.error, report.maybeStored ? 'unknown' : 'not-stored')
      this.#fail(start, end, { error, requestId, retryCount, rows: report.rows?.split('\n').slice(0, -1) ?? [] })
    }
    this.#progressed()
  }

  onStopped(cause: ErrorData): void {
    this.closedBy ??= cause
    this.intake.handOver()
    // Rows are left only if the channel stopped by itself, before it could report them.
    this.#fail(0, Infinity, { error: failureFrom(cause, 'unknown'), requestId: '', retryCount: 0, rows: [] })
    this.#isStopped = true
    this.#progressed()
  }

  #progressed(): void {
    const { ledger } = this.intake
    this.bridge.hold(this.intake, ledger.settledBefore < ledger.open.start)
    this.waiters.check()
  }

  #fail(start: number, end: number, detail: Omit<ErrorDetail, 'appendTokens'>): void {
    const { error } = detail
    const settled = this.intake.ledger.settle({ start, end, retryCount: detail.retryCount }, error, true)
    const rows = settled.rowsUnheard + (this.onError ? 0 : settled.rowsWithTokenOnly)
    if (rows > 0) {
      const fields = { ...this.bridge.logFields, rows, errorCode: error.errorCode, outcome: String(error.outcome) }
      log('error', `${rows} rows failed, with no promise or error handler to report it. ${error.message}`, fields)
      this.#unreported ??= error
      for (const flush of this.#flushes) flush.error ??= error
    }
    this.#callHandler(this.onError, { appendTokens: settled.tokens, ...detail })
  }

  #callHandler<T extends SuccessDetail>(handler: ((detail: T) => unknown) | undefined, detail: T): void {
    if (!handler || detail.appendTokens.length === 0) return
    callGuarded(handler, detail, (thrown) => {
      const kind = 'error' in detail ? 'error' : 'success'
      const reason = (thrown as Error | undefined)?.message ?? 'something that is not an Error'
      log('error', `The ${kind} handler threw: ${reason}`, this.bridge.logFields)
    })
  }
}
