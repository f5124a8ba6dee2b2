import type { Batch } from './batch'
import { RealDate } from './clock'
import type { CommitLog } from './commit-log'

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
  readonly #commitLog: CommitLog

  constructor(name: string, commitLog: CommitLog) {
    this.name = name
    this.#commitLog = commitLog
  }

  /** Rejected rows do not hold the offset back. */
  commit(batch: Batch, offsetToken: string | null = null): void {
    const details = {
      pipe_name: batch.destination.pipeName.name,
      channel_name: this.name,
      offset_token_upper_bound: offsetToken,
    }
    this.#commitLog.commit(batch, { service: 'snowpipe_streaming', details })
    this.offsetToken = offsetToken ?? this.offsetToken
    this.rowsParsed += batch.rowCount
    this.rowsRejected += batch.rejections.length
    const message = batch.rejections.at(-1)?.reason
    if (message !== undefined) this.lastError = { message, offsetToken, atMs: RealDate.now() }
  }
}
