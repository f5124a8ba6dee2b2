import type { BinaryInputFormat } from '../encode/special'
import { type ErrorCode, type ErrorData, failure, failureFrom, type StreamingIngestError } from '../errors'
import { callGuarded, type LogRecord, log } from '../log'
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
  readonly #logFields: LogRecord['fields']
  #isStopped = false
  /** The first failure that nobody has heard of, until a flush rejects with it. */
  protected unreported: StreamingIngestError | undefined
  /** Every flush under way hears of a failure, not only the first to end. */
  readonly #flushes = new Set<{ error?: StreamingIngestError }>()

  constructor(
    readonly bridge: Bridge,
    readonly budget: Budget,
    binaryFormat: BinaryInputFormat,
    logFields: LogRecord['fields'] = {},
  ) {
    this.#logFields = { ...bridge.logFields, ...logFields }
    this.id = bridge.listen(this)
    this.intake = new Intake(bridge, budget, this.id, binaryFormat)
  }

  checkOpen(outcome?: 'not-stored'): void {
    if (this.closedBy !== undefined) throw failureFrom(this.closedBy, outcome)
  }

  append<T>(encode: Encode<T>, input: T, listener: Listener, token: unknown): void {
    this.checkOpen('not-stored')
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
    const seen = { error: this.unreported }
    const timedOut = () => this.timedOut(wait, timeoutCode)
    this.#flushes.add(seen)
    try {
      await this.waiters.until(() => ledger.settledBefore >= end, wait, timedOut)
    } finally {
      this.#flushes.delete(seen)
    }
    if (!seen.error) return
    if (seen.error === this.unreported) this.unreported = undefined
    throw seen.error
  }

  protected timedOut(wait: WaitOptions, code: ErrorCode): StreamingIngestError {
    const pending = `${this.intake.ledger.pendingRows} rows are not yet acknowledged`
    return failure(code, `After ${wait.timeoutMs} ms, ${pending}. Check the log for retries, or wait longer.`)
  }

  waitForCapacity(wait: WaitOptions): Promise<void> {
    const hasRoom = () => {
      this.checkOpen()
      return this.budget.hasRoom()
    }
    const timedOut = () => failure('ReceiverSaturated', `The buffer is still full after ${wait.timeoutMs} ms.`)
    return this.budget.waiters.until(hasRoom, wait, timedOut)
  }

  /**
   * Refuses appends with `reason`, waits for pending rows if asked to, fails what is left with `pendingCode`, and
   * throws any earlier failure that nobody has heard of.
   */
  async close(
    reason: ErrorData,
    pendingCode: ErrorCode,
    wait: WaitOptions | undefined,
    timeoutCode: ErrorCode,
  ): Promise<void> {
    this.#refuseAppends(reason)
    // A getter may close in the middle of a row. That row comes first.
    await undefined
    const failed = wait && (await this.waitForFlush(wait, timeoutCode).catch((error: Error) => error))
    const error = this.unreported ?? failed
    await this.stop({ code: pendingCode, message: 'It was closed before these rows were durable. See `outcome`.' })
    this.unreported = undefined
    if (error) throw error
  }

  /** Fails the pending rows with `reason`. */
  async stop(reason: ErrorData): Promise<void> {
    this.#refuseAppends(reason)
    if (this.#isStopped) return
    this.intake.handOver()
    this.bridge.native.stop(this.id, JSON.stringify(reason))
    this.bridge.hold(this, true)
    await this.waiters.until(() => this.#isStopped)
    this.bridge.hold(this, false)
  }

  #refuseAppends(reason: ErrorData): void {
    this.closedBy ??= reason
    this.budget.waiters.check()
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
      const fields = { ...this.#logFields, rows, errorCode: error.errorCode, outcome: String(error.outcome) }
      log('error', `${rows} rows failed, with no promise or error handler to report it. ${error.message}`, fields)
      this.unreported ??= error
      for (const flush of this.#flushes) flush.error ??= error
    }
    this.#callHandler(this.onError, { appendTokens: settled.tokens, ...detail })
  }

  #callHandler<T extends SuccessDetail>(handler: ((detail: T) => unknown) | undefined, detail: T): void {
    if (!handler || detail.appendTokens.length === 0) return
    callGuarded(handler, detail, (thrown) => {
      const kind = 'error' in detail ? 'error' : 'success'
      const reason = (thrown as Error | undefined)?.message ?? 'something that is not an Error'
      log('error', `The ${kind} handler threw: ${reason}`, this.#logFields)
    })
  }
}
