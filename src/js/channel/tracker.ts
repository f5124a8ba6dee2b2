import { failure, type StreamingIngestError } from '../errors'
import { callGuarded, type LogRecord, log } from '../log'
import { LISTENERS_PER_SLICE, type Slices } from '../native/event-queue'
import { setImmediate } from '../timers'
import { Group } from './group'
import { Ledger, type Listener, type Settlement } from './ledger'
import { TokenSizes } from './token-size'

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
export interface ErrorDetail extends Omit<SuccessDetail, 'requestId'> {
  /** `null` if the rows were in no one request, as when they failed before being sent. */
  requestId: string | null
  /** Why they failed. Its `outcome` says whether they may have landed. */
  error: StreamingIngestError
  /** Every row of the failed request as JSON text, for a dead-letter store. */
  rows: string[]
}

/** What became of the rows from `start` up to `end`. */
export interface RowsOutcome {
  start: number
  end: number
  error?: StreamingIngestError | undefined
  requestId: string | null
  retryCount: number
  /** The failed rows as JSON text. */
  rows?: string[]
}

/** What an append's listener waits for: the rows' outcome, or only their write to the spool. */
export type Until = 'settled' | 'written'

/** What a fan-out has left with a leg, in case only the leg is flushed. The fan-out keeps the whole failure itself. */
export const keptForFanOut = new WeakSet<StreamingIngestError>()

type Handler<T> = ((detail: T) => unknown) | undefined

/**
 * A channel's promises, tokens and handlers. It is told what became of rows and decides none of that. It sees to it
 * that no failure is silent: one that nobody hears of goes to the log and to the next flush.
 */
export class Tracker {
  /** Rows are numbered from zero, in the order of their appends. */
  nextRow = 0
  onSuccess: Handler<SuccessDetail>
  onError: Handler<ErrorDetail>
  /** A failure that nobody has heard of, until a flush rejects with it. */
  unreported: StreamingIngestError | undefined
  readonly tokenSizes = new TokenSizes()

  readonly #untilSettled = new Ledger()
  readonly #untilWritten = new Ledger()
  /** How many rows of each deferred batch had a listener, by the batch's first row. */
  readonly #deferred = new Map<number, number>()
  /** Every flush under way hears of a failure, not only the first to end. */
  readonly #flushes = new Set<{ error?: StreamingIngestError }>()
  /** Failures for one reason within one turn make one log record. */
  #unlogged: { error: StreamingIngestError; rows: number } | undefined

  constructor(private readonly logFields: LogRecord['fields']) {}

  get hasHandler(): boolean {
    return (this.onSuccess ?? this.onError) !== undefined
  }

  /** Whether the program waits for the outcome of some row. */
  get isAwaited(): boolean {
    return this.#untilSettled.awaitedEntries > 0 || (this.hasHandler && !this.#untilSettled.isEmpty)
  }

  get awaitsWrite(): boolean {
    return !this.#untilWritten.isEmpty
  }

  add(rows: number, listener: Listener, token: unknown, until: Until): void {
    const start = this.nextRow
    this.nextRow += rows
    if (listener === undefined && token == null) return
    const ledger = until === 'settled' ? this.#untilSettled : this.#untilWritten
    if (typeof listener === 'object') ledger.addRows(start, rows, listener)
    else if (rows > 1) ledger.addRows(start, rows, new Group(rows, listener, this.tokenSizes.originalOf(token)))
    else ledger.addRow(start, listener, this.tokenSizes.originalOf(token))
  }

  /** Rows that failed to be written have been settled by now. */
  *written(start: number, end: number): Slices {
    const outcome = { start, end, requestId: null, retryCount: 0 }
    yield* inSlices(this.#untilWritten, outcome, this.#settlementOf(outcome))
  }

  /** Like `settleInSlices`, but all at once. */
  settle(outcome: RowsOutcome): number {
    const slices = this.settleInSlices(outcome)
    for (;;) {
      const { done, value } = slices.next()
      if (done) return value
    }
  }

  /** Tells the rows' listeners and the handler, and gives the number of failed rows that nobody heard of. */
  *settleInSlices(outcome: RowsOutcome): Slices<number> {
    // The settlement counts on this handler, so it is called even if a listener replaces it.
    const [settlement, { onError }] = [this.#settlementOf(outcome), this]
    this.tokenSizes.noteSettled(outcome.start, outcome.end, outcome.error !== undefined)
    if (!this.#untilWritten.isEmpty) yield* inSlices(this.#untilWritten, outcome, settlement)
    yield* inSlices(this.#untilSettled, outcome, settlement)
    const { start, end, error, requestId } = outcome
    this.#deferred.delete(start)
    if (this.#untilSettled.isEmpty && this.#untilWritten.isEmpty) this.tokenSizes.forgetStrings()
    const { tokens: appendTokens, retryCount } = settlement
    if (appendTokens.length > 0) {
      if (error)
        this.callHandler('error', onError, {
          appendTokens,
          requestId,
          retryCount,
          error,
          rows: outcome.rows ?? [],
        })
      else this.callHandler('success', this.onSuccess, { appendTokens, requestId: requestId ?? '', retryCount })
    }
    return error ? end - start - settlement.handledRows : 0
  }

  /** Like `settleInSlices`, for rows that stay pending. Their listeners are told once, and have heard from then on. */
  *defer(outcome: RowsOutcome): Slices<number> {
    const rows = outcome.end - outcome.start
    const handledRows = this.#deferred.get(outcome.start) ?? rows - (yield* this.settleInSlices(outcome))
    this.#deferred.set(outcome.start, handledRows)
    return rows - handledRows
  }

  #settlementOf({ error, requestId, retryCount }: RowsOutcome): Settlement {
    return { error, requestId, retryCount, hasErrorHandler: this.onError !== undefined, tokens: [], handledRows: 0 }
  }

  /** Makes every flush under way reject with `error`, or else the next one. The channel's own first failure wins. */
  keepForFlush(error: StreamingIngestError): void {
    const choose = (kept: StreamingIngestError | undefined) => (kept && !keptForFanOut.has(kept) ? kept : error)
    this.unreported = choose(this.unreported)
    for (const flush of this.#flushes) flush.error = choose(flush.error)
  }

  /** `rows` is zero if their number is not known. */
  reportUnhandled(error: StreamingIngestError, rows: number): void {
    this.keepForFlush(error)
    if (this.#unlogged?.error.message !== error.message) this.logUnhandled()
    if (!this.#unlogged) setImmediate(() => this.logUnhandled())
    this.#unlogged ??= { error, rows: 0 }
    this.#unlogged.rows += rows
  }

  logUnhandled(): void {
    if (!this.#unlogged) return
    const { error, rows } = this.#unlogged
    this.#unlogged = undefined
    const { errorCode, outcome, serverMessage } = error
    const what = outcome === 'spooled' ? 'cannot be sent for now' : 'failed'
    log('error', `${rows || 'Some'} rows ${what}, with no promise or error handler to report it. ${error.message}`, {
      ...this.logFields,
      ...(rows && { rows }),
      ...(serverMessage && { serverMessage }),
      errorCode,
      outcome: String(outcome),
    })
  }

  /** Runs a flush, and then throws any failure that nobody has heard of. */
  async flushing(flush: () => Promise<void>): Promise<void> {
    const seen = { error: this.unreported }
    this.#flushes.add(seen)
    try {
      await flush()
    } finally {
      this.#flushes.delete(seen)
      this.logUnhandled()
    }
    if (!seen.error) return
    if (this.unreported === seen.error) this.unreported = undefined
    throw seen.error
  }

  callHandler<T>(kind: string, handler: Handler<T>, detail: T): void {
    if (!handler) return
    callGuarded(handler, detail, (thrown) => {
      const reason = (thrown as Error | undefined)?.message ?? 'something that is not an Error'
      log('error', `The ${kind} handler threw: ${reason}`, this.logFields)
    })
  }
}

function* inSlices(ledger: Ledger, { start, end }: RowsOutcome, settlement: Settlement): Slices {
  let row = ledger.settle(start, end, settlement, LISTENERS_PER_SLICE)
  for (; row < end; row = ledger.settle(row, end, settlement, LISTENERS_PER_SLICE)) yield
}

export function readHandler<T>(handler: T | null): T | undefined {
  if (handler == null || typeof handler === 'function') return handler ?? undefined
  throw failure('InvalidArgument', 'A handler must be a function, or null to remove it.')
}
