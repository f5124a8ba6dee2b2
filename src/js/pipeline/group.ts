import { type StreamingIngestError, withOutcome } from '../errors'
import { type Listener, rejection, type Settled, type Tally } from './ledger'

/** The rows of one `appendRows`, which may travel in several requests. Its promise waits for them all. */
export class Group implements Tally {
  readonly handlersOnly: { token: unknown } | undefined
  #error: StreamingIngestError | undefined
  #someMayBeStored = false
  #retryCount = 0
  #namedIn: Settled | undefined

  constructor(
    private pendingRows: number,
    private readonly resolve: Listener,
    private readonly token: unknown,
  ) {
    this.handlersOnly = resolve ? undefined : { token }
  }

  settle(error: StreamingIngestError | undefined, settled: Settled): void {
    this.#error ??= error
    this.#someMayBeStored ||= error?.outcome !== 'not-stored'
    const isLast = --this.pendingRows === 0

    // Each failed request names the token, so that a dead-letter handler sees all of the failed rows.
    const isNews = error ? this.#namedIn !== settled : isLast && !this.#error
    this.#retryCount = Math.max(this.#retryCount, settled.retryCount)
    if (isNews && this.token != null) {
      settled.tokens.push(this.token)
      settled.retryCount = this.#retryCount
    }
    if (error) this.#namedIn = settled

    if (typeof this.resolve === 'function') {
      if (isLast) this.resolve(this.#error && rejection(this.#errorOfWhole(this.#error)))
    } else if (this.token != null) settled.rowsWithTokenOnly++
    else settled.rowsUnheard++
  }

  #errorOfWhole(error: StreamingIngestError): StreamingIngestError {
    return this.#someMayBeStored && error.outcome === 'not-stored' ? withOutcome(error, 'unknown') : error
  }
}
