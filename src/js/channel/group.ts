import { type StreamingIngestError, withOutcome } from '../errors'
import { type Resolve, rejection, type Settlement, type Tally } from './ledger'

/** The rows of one append, which may travel in several requests. Its promise waits for them all. */
export class Group implements Tally {
  readonly bytes = 256
  error: StreamingIngestError | undefined
  #someMayBeStored = false
  #retryCount = 0

  constructor(
    public pendingRows: number,
    private readonly resolve: Resolve | undefined,
    private readonly token: unknown,
  ) {}

  get isAwaited(): boolean {
    return this.resolve !== undefined
  }

  /** It is not `not-stored` unless every row's is. */
  get errorOfWhole(): StreamingIngestError | undefined {
    const { error } = this
    return this.#someMayBeStored && error?.outcome === 'not-stored' ? withOutcome(error, 'unknown') : error
  }

  settle(rows: number, settlement: Settlement): boolean {
    const { error } = settlement
    // Rows that stay on disk must not hide rows that are lost.
    if (this.error === undefined || (this.error.outcome === 'spooled' && error)) this.error = error
    this.#someMayBeStored ||= error?.outcome !== 'not-stored'
    this.#retryCount = Math.max(this.#retryCount, settlement.retryCount)
    this.pendingRows -= rows

    // Each failed request names the token, so that a dead-letter handler sees all of the failed rows.
    if (this.token != null && (error || (this.pendingRows === 0 && !this.error))) {
      settlement.tokens.push(this.token)
      settlement.retryCount = this.#retryCount
    }
    if (this.pendingRows === 0) this.resolve?.(this.error && rejection(this.errorOfWhole as Error))
    return this.resolve !== undefined || (this.token != null && settlement.hasErrorHandler)
  }
}
