import type { Batch } from './batch'
import { RealDate } from './clock'

export const ELASTIC = 'ELASTIC'
export const HEALTHY = 'SUCCESS'

/** What a status reports of any channel. The counts last until the channel is dropped. */
export class Channel {
  readonly name: string
  readonly createdOnMs = RealDate.now()
  statusCode = HEALTHY
  offsetToken: string | null = null
  rowsParsed = 0
  rowsRejected = 0
  lastError: { message: string; offsetToken: string | null; atMs: number } | undefined
  readonly #insert: (batch: Batch) => void

  constructor(name: string, insert: (batch: Batch) => void) {
    this.name = name
    this.#insert = insert
  }

  /** Rejected rows do not hold the offset back. */
  commit(batch: Batch, offsetToken: string | null = null): void {
    this.#insert(batch)
    this.offsetToken = offsetToken ?? this.offsetToken
    this.rowsParsed += batch.rowCount
    this.rowsRejected += batch.errors.length
    const message = batch.errors.at(-1)
    if (message !== undefined) this.lastError = { message, offsetToken, atMs: RealDate.now() }
  }
}
