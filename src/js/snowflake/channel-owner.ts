import { type CloseOptions, readClose } from '../channel/close'
import type { ConnectionCore } from '../channel/connection-core'
import type { Health } from '../health'
import type { Stats } from '../metrics'
import { readWait, type Wait } from '../wait'
import { NamedDelivery } from './named-delivery'

/** What a connection and a client do with all of their channels at once. */
export class ChannelOwner {
  readonly #core: ConnectionCore
  readonly #kind: string

  /** @internal */
  constructor(core: ConnectionCore, kind: 'connection' | 'client') {
    this.#core = core
    this.#kind = kind
  }

  /** True from the moment `close` is called. */
  get isClosed(): boolean {
    return this.#core.isClosed
  }

  /** Sends what every channel has gathered, without waiting. */
  initiateFlush(): void {
    this.#core.flush()
  }

  /**
   * Starts a flush and waits until every row appended before the call has an outcome, which on a Named channel is its
   * commit. That includes rows that a dead process left in the spool. Rejects with `ClientWaitForFlushTimeout`, or
   * with a failure that neither a promise nor a handler has reported.
   */
  async waitForFlush(wait?: Wait): Promise<void> {
    await this.#core.waitForFlush(readWait(wait))
  }

  /**
   * Names what is wrong now, and makes no request: a refused sign-in, a paused table, a nearly full buffer or spool,
   * an outage of over 10 seconds, or rows that Snowflake has lately rejected.
   */
  health(): Health {
    return this.#core.health()
  }

  /** The metrics of all channels together, as of now. It works after `close` too. */
  getStats(): Stats {
    return this.#core.getStats()
  }

  /**
   * Refuses further appends, waits for pending rows as `waitForFlush` does, and frees everything. Even when it rejects,
   * every channel is closed and every append has settled. Later calls wait for the first, and then resolve.
   */
  close(options?: CloseOptions): Promise<void> {
    const message = `The channel closed with its ${this.#kind}. Create a new one.`
    return this.#core.close(() => readClose(options), {
      reasonFor: (delivery) => ({
        code: delivery instanceof NamedDelivery ? 'ClosedChannelError' : 'ClosedElasticChannelError',
        message,
      }),
      pendingCode: 'ClosedClientError',
      timeoutCode: 'ClientWaitForFlushTimeout',
    })
  }

  /** `await using` closes with the defaults. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
