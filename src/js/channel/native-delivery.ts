import type { Schema } from '../encode/row-check'
import type { RowRules } from '../encode/rules'
import { type ErrorCode, type ErrorData, failure, failureFrom, isSaturated, type StreamingIngestError } from '../errors'
import type { LogRecord } from '../log'
import type { Bridge, ChannelEvent } from '../native/bridge'
import type { Slices } from '../native/event-queue'
import type { ChannelInfo, Progress, RowsReport } from '../native/messages'
import { remaining, Waiters, type WaitOptions, within } from '../wait'
import { type ChannelInput, type InputOwner, Share } from './channel-input'
import { type Delivery, type Encode, retryWhenRoom } from './delivery'
import type { Intake } from './intake'
import type { Listener, Tally } from './ledger'
import { Tracker, type Until } from './tracker'

/** What a channel needs of its connection. */
export interface DeliveryOwner {
  readonly bridge: Bridge
  readonly intake: Intake
  /** Where rows wait on disk, if they do. Only in a spool are they safe before they are acknowledged. */
  readonly disk: { dir: string; isSpool: boolean } | undefined
  /** Looks for rows that other processes left. It gives nothing if there can be none. */
  adopt(): Promise<void> | undefined
}

export interface DeliveryOptions {
  channel: ChannelInfo
  rules: RowRules
  logFields?: LogRecord['fields']
  /** By default the channel has a share to itself. */
  share?: Share
}

/** The JavaScript end of a channel in Rust. Rust says what became of each row, and this passes it on. */
export class NativeDelivery implements Delivery, InputOwner {
  readonly tracker: Tracker
  readonly hasSpool: boolean
  readonly share: Share
  closeTimeoutMs: number | undefined
  /** Why appends are refused, once they are. */
  closedBy: ErrorData | undefined
  /** Why the channel stopped, once it has. */
  stoppedBy: ErrorData | undefined

  protected readonly waiters = new Waiters()
  protected progress: Progress = {
    written: 0,
    accepted: 0,
    settled: 0,
    hasBacklog: false,
    flushes: 0,
    committedOffset: null,
    lastPollError: null,
    isRecovering: false,
  }
  readonly #id: number
  readonly #input: ChannelInput
  readonly #disk: DeliveryOwner['disk']
  /** The watermarks then mean nothing to a flush until Rust has been given that flush. */
  #mayHaveBacklog = false

  constructor(
    protected readonly owner: DeliveryOwner,
    { channel, rules, logFields, share }: DeliveryOptions,
    usesDisk = true,
  ) {
    const { bridge } = owner
    this.#id = channel.id
    this.#disk = usesDisk ? owner.disk : undefined
    this.hasSpool = this.#disk?.isSpool ?? false
    this.tracker = new Tracker({ ...bridge.logFields, ...logFields })
    this.share = share ?? new Share()
    this.#input = owner.intake.open(this, channel, rules)
    bridge.listen(channel.id, (event) => this.onEvent(event))
  }

  get isClosed(): boolean {
    return this.closedBy !== undefined
  }

  /** Behind a request, a spool is worth a write of its own only for rows that someone waits to see written. */
  isReadyAfter(rows: number): boolean {
    const { settled, written } = this.progress
    return settled >= rows || (this.hasSpool && written >= rows && this.tracker.awaitsWrite)
  }

  /** The end of a write is then no reason to start another. */
  #waitsOnlyForRequest(): boolean {
    return this.hasSpool && !this.tracker.awaitsWrite && this.progress.settled < this.#input.rowsHandedOver
  }

  onHandOver(): void {
    this.#hold()
  }

  checkOpen(outcome?: 'not-stored'): void {
    if (this.closedBy !== undefined) throw this.closedError({ ...this.closedBy, outcome })
  }

  protected closedError(reason: ErrorData): StreamingIngestError {
    return failureFrom(reason)
  }

  append<T>(encode: Encode<T>, input: T, listener: Listener, token: unknown, until: Until): void {
    this.checkOpen('not-stored')
    this.owner.intake.append(this.#input, encode, input, listener, token, until)
  }

  /** The size of the smallest budget that the channel draws on. */
  get maxAppendBytes(): number {
    return this.#input.channel.maxAppendBytes
  }

  get schema(): Schema | undefined {
    return this.#input.rules.schema
  }

  appendWhenRoom<T>(
    encode: Encode<T>,
    row: T,
    tally: Tally,
    signal: AbortSignal | undefined,
  ): Promise<void> | undefined {
    try {
      this.append(encode, row, tally, undefined, 'settled')
    } catch (error) {
      if (!isSaturated(error)) throw error
      return retryWhenRoom(
        () => this.append(encode, row, tally, undefined, 'settled'),
        () => this.waitForCapacity({ signal }),
      )
    }
  }

  flush(): void {
    if (this.progress.settled < this.tracker.nextRow || this.#mayHaveBacklog) this.owner.intake.flush(this.#input)
  }

  async waitForFlush(wait: WaitOptions): Promise<void> {
    const [end, code, adoption] = [this.tracker.nextRow, 'ChannelWaitForFlushTimeout' as const, this.owner.adopt()]
    if (!adoption) return this.waitForRows(end, wait, code)
    const rest = remaining(wait)
    this.flush()
    // A failure to adopt is the connection's, and may have nothing to do with this table.
    await within(
      adoption.catch(() => {}),
      wait,
      () => this.timedOut(wait, code),
    )
    await this.waitForRows(end, rest(), code, wait)
  }

  /** Rejects with a failure that nothing else has reported. A timeout's message speaks of the `whole` wait. */
  waitForRows(end: number, wait: WaitOptions, timeoutCode: ErrorCode, whole = wait): Promise<void> {
    this.flush()
    const flushes = this.#mayHaveBacklog ? this.#input.flushes : 0
    const isFlushed = () => {
      const { progress, stoppedBy } = this
      if (progress.settled >= end && progress.flushes >= flushes && !progress.hasBacklog) return true
      if (stoppedBy?.outcome === 'spooled') throw this.#leftOnDisk(stoppedBy)
      return stoppedBy !== undefined
    }
    const timedOut = () => this.timedOut(whole, timeoutCode)
    return this.tracker.flushing(() => this.owner.bridge.holdUntil(this.waiters.until(isFlushed, wait, timedOut)))
  }

  protected get pendingRows(): number {
    return this.tracker.nextRow - this.progress.settled
  }

  protected timedOut({ timeoutMs }: WaitOptions, code: ErrorCode): StreamingIngestError {
    if (this.#disk) return this.#leftOnDisk({ code }, `After ${timeoutMs} ms, rows are not yet acknowledged.`)
    const pending = `up to ${this.pendingRows} rows are not yet acknowledged`
    return failure(code, `After ${timeoutMs} ms, ${pending}. Check the log for retries, or wait longer.`)
  }

  #leftOnDisk({ code }: { code: ErrorCode }, lead = 'It stopped before all rows were acknowledged.') {
    const where = `They stay in ${this.#disk?.dir}, and this process or the next one on that directory will send them.`
    return failure(code, `${lead} ${where}`, { outcome: 'spooled' })
  }

  /** The error that stands for the rows that the channel left on disk when it stopped, if it left any. */
  get leftOnDisk(): StreamingIngestError | undefined {
    return this.stoppedBy?.outcome === 'spooled' ? this.#leftOnDisk(this.stoppedBy) : undefined
  }

  waitForCapacity(wait: WaitOptions): Promise<void> {
    return this.owner.intake.capacity.wait(this.#input, wait)
  }

  refuseAppends(reason: ErrorData): void {
    if (this.closedBy) return
    this.closedBy = reason
    this.owner.intake.capacity.close(this.#input, () => this.closedError({ ...reason, outcome: undefined }))
  }

  /**
   * Waits for pending rows if asked to, fails what is left with `pendingCode`, and throws any earlier failure that
   * nobody has heard of. Appends must have been refused first.
   */
  async close(
    pendingCode: StopCode,
    wait: WaitOptions | undefined,
    timeoutCode: ErrorCode,
    whole = wait,
  ): Promise<void> {
    const { tracker } = this
    // A getter may close in the middle of a row. That row comes first.
    await undefined
    const failed = wait && (await this.waitForRows(tracker.nextRow, wait, timeoutCode, whole).catch((error) => error))
    const earlier = tracker.unreported
    await this.stop(pendingCode, 'It was closed before these rows were durable. See `outcome`.')
    // Rows that the stop itself failed were given up on purpose. A last write to the disk may have failed too.
    const later = tracker.unreported?.errorCode === pendingCode ? undefined : tracker.unreported
    tracker.unreported = undefined
    tracker.logUnhandled()
    if (earlier ?? later ?? failed) throw earlier ?? later ?? failed
  }

  /** Fails the pending rows, or leaves them on disk. */
  async stop(code: StopCode, message: string): Promise<void> {
    this.refuseAppends({ code, message })
    if (this.stoppedBy) return
    this.owner.intake.handOver(this.#input)
    this.owner.bridge.query('StopChannel', { channel: this.#id, code, message })
    await this.owner.bridge.holdUntil(this.waiters.until(() => this.stoppedBy !== undefined))
  }

  protected *onEvent(event: ChannelEvent): Slices {
    if (event.type === 'report') {
      yield* this.#onReport(event.report)
    } else if (event.type === 'progress') {
      const [start, end] = [this.progress.written, event.progress.written]
      if (end > start) yield* this.tracker.written(start, end)
      this.progress = event.progress
    } else if (event.type === 'adopted') {
      this.progress.hasBacklog = this.#mayHaveBacklog = true
    } else {
      yield* this.#onStopped(event.error)
    }
    if (event.type === 'report' || !this.#waitsOnlyForRequest()) this.owner.intake.onProgress(this.#input)
    this.#hold()
    this.waiters.check()
  }

  *#onReport({ start, end, isAdopted, requestId, retryCount, error: data, bodyId }: RowsReport): Slices {
    const error = data ? failureFrom({ ...data, isRowAtFault: data.isRowAtFault && end - start === 1 }) : undefined
    // Turning a failed batch back into text costs time, so it waits for a handler that wants it.
    const isWanted = this.tracker.onError !== undefined && !isAdopted
    const rows = bodyId === null ? undefined : yield* this.#takeFailedRows(bodyId, isWanted)
    const isDeferred = error?.outcome === 'spooled'
    this.#mayHaveBacklog ||= isDeferred
    if (isAdopted) {
      if (error) this.tracker.reportUnhandled(error, end - start)
      return
    }
    const wasSent = !error || error.requestId !== undefined || error.outcome === 'unknown' || retryCount > 0
    const outcome = {
      start,
      end,
      error,
      requestId: wasSent ? requestId : null,
      retryCount,
      rows,
    }
    const unhandled = yield* isDeferred ? this.tracker.defer(outcome) : this.tracker.settleInSlices(outcome)
    if (error && unhandled > 0) this.reportUnhandled(error, unhandled)
  }

  /** A batch may have megabytes of text, so each slice takes a piece of it. */
  *#takeFailedRows(bodyId: number, isWanted: boolean): Slices<string[]> {
    const rows: string[] = []
    for (;;) {
      const text = this.owner.bridge.query('TakeFailedRows', { bodyId, isWanted })
      if (text === null) return rows
      for (const row of text.slice(0, -1).split('\n')) rows.push(row)
      yield
    }
  }

  /** For failed rows that had no promise and no token. */
  protected reportUnhandled(error: StreamingIngestError, rows: number): void {
    this.tracker.reportUnhandled(error, rows)
  }

  /** Rows are left only if they are on disk, or if the channel stopped by itself before it could report them. */
  *#onStopped(reason: ErrorData): Slices {
    this.refuseAppends(reason)
    this.owner.intake.close(this.#input)
    const error =
      reason.outcome === 'spooled' ? this.#leftOnDisk(reason) : failureFrom({ ...reason, outcome: 'unknown' })
    const outcome = { start: this.progress.settled, end: this.tracker.nextRow, error, requestId: null, retryCount: 0 }
    const unhandled = yield* this.tracker.settleInSlices(outcome)
    if (unhandled > 0 && error.outcome !== 'spooled') this.reportUnhandled(error, unhandled)
    // A flush ends once this is set, so every listener has been told by now.
    this.stoppedBy = reason
  }

  /** Rows keep the process alive until they are safe, and for as long as the program waits for them. */
  #hold(): void {
    const { progress, tracker } = this
    const isPending = this.stoppedBy === undefined && (progress.settled < tracker.nextRow || progress.hasBacklog)
    const isSafe = this.hasSpool && progress.written >= tracker.nextRow && !tracker.isAwaited
    this.owner.bridge.hold(this, !isPending ? 'nothing' : isSafe ? 'connection' : 'process')
  }
}

export type StopCode = 'ClosedChannelError' | 'ClosedClientError'
