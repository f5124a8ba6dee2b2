import type { BinaryInputFormat } from '../encode/special'
import { type ErrorCode, type ErrorData, failure, failureFrom, type StreamingIngestError } from '../errors'
import type { LogRecord } from '../log'
import type { Bridge, ChannelListener, Notice, Report } from '../native/bridge'
import { Waiters, type WaitOptions } from '../wait'
import type { Budget } from './budget'
import { type Encode, Intake } from './intake'
import type { Listener } from './ledger'
import { Reporter } from './reporter'

/** A channel's rows, from the append to the outcome. The public channel classes are thin layers over it. */
export class Lane implements ChannelListener {
  readonly id: number
  readonly reporter: Reporter
  /** Why appends are refused, once they are. */
  closedBy: ErrorData | undefined

  protected readonly intake: Intake
  protected readonly waiters = new Waiters()
  protected isStopped = false

  constructor(
    readonly bridge: Bridge,
    binaryFormat: BinaryInputFormat,
    logFields: LogRecord['fields'] = {},
    readonly budget: Budget = bridge.budget,
  ) {
    this.reporter = new Reporter({ ...bridge.logFields, ...logFields })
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
  waitForFlush(wait: WaitOptions, timeoutCode: ErrorCode): Promise<void> {
    this.flush()
    const { end } = this.intake.ledger.open
    const timedOut = () => this.timedOut(wait, timeoutCode)
    return this.reporter.flushing(() =>
      this.#keepingAlive(this.waiters.until(() => this.isFlushed(end), wait, timedOut)),
    )
  }

  protected isFlushed(end: number): boolean {
    return this.intake.ledger.settledBefore >= end
  }

  /** Rows in a spool do not keep the process alive by themselves, but a wait for them does. */
  async #keepingAlive(waiting: Promise<void>): Promise<void> {
    this.bridge.hold(waiting, true)
    try {
      await waiting
    } finally {
      this.bridge.hold(waiting, false)
    }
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
    return hasRoom() && !wait.signal?.aborted
      ? Promise.resolve()
      : this.#keepingAlive(this.budget.waiters.until(hasRoom, wait, timedOut))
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
    const earlier = this.reporter.unreported
    await this.stop({ code: pendingCode, message: 'It was closed before these rows were durable. See `outcome`.' })
    // Rows that the stop itself failed were given up on purpose. A last write to the spool may have failed too.
    const error =
      earlier ?? (this.reporter.unreported?.errorCode === pendingCode ? failed : (this.reporter.unreported ?? failed))
    this.reporter.unreported = undefined
    if (error) throw error
  }

  /** Fails the pending rows with `reason`. */
  async stop(reason: ErrorData): Promise<void> {
    this.#refuseAppends(reason)
    if (this.isStopped) return
    this.intake.handOver()
    this.bridge.native.stop(this.id, JSON.stringify(reason))
    await this.#keepingAlive(this.waiters.until(() => this.isStopped))
  }

  #refuseAppends(reason: ErrorData): void {
    this.closedBy ??= reason
    this.budget.waiters.check()
  }

  onNotice(notice: Notice): void {
    if (notice.type === 'report') this.#onReport(notice.report)
    if (notice.type === 'stopped') {
      this.closedBy ??= notice.error
      this.intake.handOver()
      // Rows are left only if the channel stopped by itself, before it could report them.
      this.fail(0, Infinity, failureFrom(notice.error, 'unknown'))
      this.isStopped = true
    }
    this.progressed()
  }

  #onReport(report: Report): void {
    const { start, end, requestId } = report
    if (report.verdict === 'failed') {
      this.fail(start, end, failureFrom(report.error, report.maybeStored ? 'unknown' : 'not-stored'), report)
    } else {
      const { tokens, retryCount } = this.intake.ledger.settle(report, undefined)
      this.reporter.succeeded({ appendTokens: tokens, requestId, retryCount })
    }
  }

  protected progressed(): void {
    const { ledger } = this.intake
    this.bridge.hold(this.intake, ledger.settledBefore < ledger.open.start)
    this.waiters.check()
  }

  protected fail(
    start: number,
    end: number,
    error: StreamingIngestError,
    report?: Report & { verdict: 'failed' },
  ): void {
    const { retryCount = 0, rows } = report ?? {}
    const wasSent = report && (error.requestId !== undefined || report.maybeStored || retryCount > 0)
    const requestId = wasSent ? report.requestId : null
    const settled = this.intake.ledger.settle({ start, end, retryCount }, error)
    // The ledger has forgotten spooled rows that nothing waits for.
    const forgotten = report ? end - start - settled.rows : 0
    const unheard = forgotten + settled.rowsUnheard + (this.reporter.onError ? 0 : settled.rowsWithTokenOnly)
    const lines = rows?.split('\n').slice(0, -1) ?? []
    this.reporter.failed({ appendTokens: settled.tokens, error, requestId, retryCount, rows: lines }, unheard)
  }

  /** Makes Rust's counts include the rows of the chunk being written. */
  handOver(): void {
    this.intake.handOver()
  }
}
