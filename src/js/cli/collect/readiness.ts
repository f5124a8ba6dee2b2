import type { SegmentRow } from '../../collector'
import { type Connection, type StreamingIngestElasticChannel, type StreamingIngestError, timers } from '../../core'

/** A service that is not ready gets no events, so it must come back by itself to find out whether it could take one. */
const LONGEST_UNREADY_MS = 60_000

/**
 * A channel that knows whether it is taking events. An outage of Snowflake leaves it ready, because the spool is there
 * to keep collecting, and so does a spool that is only nearly full.
 */
export class WatchedChannel {
  #refusal: { errorCode: string; atMs: number } | undefined

  constructor(
    private readonly connection: Connection,
    private readonly channel: StreamingIngestElasticChannel<SegmentRow>,
  ) {}

  /** It is false from a refusal until the next stored event, or until the connection no longer has that problem. */
  get isReady(): boolean {
    const refusal = this.#refusal
    if (refusal === undefined || timers.nowMs() > refusal.atMs + LONGEST_UNREADY_MS) return true
    return !this.connection.health().problems.some(({ errorCode }) => errorCode === refusal.errorCode)
  }

  appendRowsWithWait(rows: readonly SegmentRow[]): Promise<void> {
    return this.channel.appendRowsWithWait(rows)
  }

  appendRowsToSpool(rows: readonly SegmentRow[]): Promise<void> {
    try {
      const written = this.channel.appendRowsToSpool(rows)
      written.then(this.#onStored, this.#onRefused)
      return written
    } catch (error) {
      this.#onRefused(error as StreamingIngestError)
      throw error
    }
  }

  readonly #onStored = () => {
    this.#refusal = undefined
  }

  readonly #onRefused = ({ errorCode }: StreamingIngestError) => {
    if (errorCode !== 'InvalidArgument') this.#refusal = { errorCode, atMs: timers.nowMs() }
  }
}
