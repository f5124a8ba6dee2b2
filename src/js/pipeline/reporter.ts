import { failure, type StreamingIngestError } from '../errors'
import { callGuarded, type LogRecord, log } from '../log'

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
  error: StreamingIngestError
  /** Every row of the failed request as JSON text, for a dead-letter store. */
  rows: string[]
}

/** A token through which a fan-out learns how a leg's request went. No handler sees it. */
export class Receipt {
  requestId = ''
  retryCount = 0
}

type Handler<T> = ((detail: T) => unknown) | undefined

/** Sees to it that no failure is silent: it goes to a handler, or else to the log and the next flush. */
export class Reporter {
  onSuccess: Handler<SuccessDetail>
  onError: Handler<ErrorDetail>
  /** The first failure that nobody has heard of, until a flush rejects with it. */
  unreported: StreamingIngestError | undefined
  /** Every flush under way hears of a failure, not only the first to end. */
  readonly #flushes = new Set<{ error?: StreamingIngestError }>()

  constructor(private readonly logFields: LogRecord['fields']) {}

  setSuccessHandler(handler: Handler<SuccessDetail> | null): void {
    this.onSuccess = readHandler(handler)
  }

  setErrorHandler(handler: Handler<ErrorDetail> | null): void {
    this.onError = readHandler(handler)
  }

  succeeded(detail: SuccessDetail): void {
    this.#call('success', this.onSuccess, detail)
  }

  /** Spooled rows have not failed, so nobody has to hear of them. */
  failed(detail: ErrorDetail, unheardRows: number): void {
    if (unheardRows > 0 && detail.error.outcome !== 'spooled') this.reportUnheard(detail.error, unheardRows)
    this.#call('error', this.onError, detail)
  }

  reportUnheard(error: StreamingIngestError, rows?: number): void {
    const fields = {
      ...this.logFields,
      ...(rows && { rows }),
      errorCode: error.errorCode,
      outcome: String(error.outcome),
    }
    log(
      'error',
      `${rows ?? 'Some'} rows failed, with no promise or error handler to report it. ${error.message}`,
      fields,
    )
    this.unreported ??= error
    for (const flush of this.#flushes) flush.error ??= error
  }

  /** Runs a flush, and then throws any failure that nobody has heard of. */
  async flushing(flush: () => Promise<void>): Promise<void> {
    const seen = { error: this.unreported }
    this.#flushes.add(seen)
    try {
      await flush()
    } finally {
      this.#flushes.delete(seen)
    }
    if (!seen.error) return
    if (seen.error === this.unreported) this.unreported = undefined
    throw seen.error
  }

  #call<T extends SuccessDetail | ErrorDetail>(kind: string, handler: Handler<T>, detail: T): void {
    const appendTokens = detail.appendTokens.filter((token) => {
      if (!(token instanceof Receipt)) return true
      token.requestId = detail.requestId ?? token.requestId
      token.retryCount = Math.max(token.retryCount, detail.retryCount)
      return false
    })
    if (!handler || appendTokens.length === 0) return
    callGuarded(handler, { ...detail, appendTokens }, (thrown) => {
      const reason = (thrown as Error | undefined)?.message ?? 'something that is not an Error'
      log('error', `The ${kind} handler threw: ${reason}`, this.logFields)
    })
  }
}

function readHandler<T>(handler: T | null): T | undefined {
  if (handler == null || typeof handler === 'function') return handler ?? undefined
  throw failure('InvalidArgument', 'A handler must be a function, or null to remove it.')
}
