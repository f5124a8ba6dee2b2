import type { Stats } from '../metrics'
import { type CloseOptions, readClose } from './close'
import type { Lane } from './lane'
import { UnorderedChannel } from './unordered-channel'

/** A channel with no client: it has its own budget, and closes by itself. */
export class StandaloneChannel<Row extends object = object> extends UnorderedChannel<Row> {
  readonly #lane: Lane
  readonly #closeTimeoutMs: number | undefined
  #closing: Promise<void> | undefined

  /** @internal */
  constructor(lane: Lane, closeTimeoutMs?: number) {
    super(lane)
    this.#closeTimeoutMs = closeTimeoutMs
    this.#lane = lane
  }

  /**
   * Refuses further appends, waits for pending rows as `waitForFlush` does, and frees the channel. Even when it
   * rejects, the channel is closed and every append has settled. Later calls wait for the first, and then resolve.
   */
  async close(options?: CloseOptions): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {})
    const reason = { code: 'ClosedChannelError', message: 'The channel is closed. Create a new one.' } as const
    this.#closing = this.#lane
      .close(reason, reason.code, readClose(options, this.#closeTimeoutMs), 'ChannelWaitForFlushTimeout')
      .finally(() => this.#lane.bridge.release())
    await this.#closing
  }

  /** This channel's metrics, as of now. */
  getStats(): Stats {
    this.#lane.handOver()
    return this.#lane.bridge.stats()
  }

  /** `await using` closes with the defaults. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
