import { RowRules } from '../encode/rules'
import type { BinaryInputFormat } from '../encode/special'
import type { Stats } from '../metrics'
import type { ChannelInfo } from '../native/messages'
import { type CloseOptions, readClose } from './close'
import type { ConnectionCore } from './connection-core'
import { NativeDelivery } from './native-delivery'
import { UnorderedChannel } from './unordered-channel'

const REASON = { code: 'ClosedChannelError', message: 'The channel is closed. Create a new one.' } as const

/** A channel with no client: it has its own budget, and closes by itself. */
export class StandaloneChannel<Row extends object = object> extends UnorderedChannel<Row> {
  readonly #core: ConnectionCore

  /** @internal */
  constructor(core: ConnectionCore, channel: ChannelInfo, binaryFormat: BinaryInputFormat, closeTimeoutMs?: number) {
    const delivery = new NativeDelivery(core, {
      channel,
      rules: new RowRules(() => binaryFormat, core.bridge.logFields),
    })
    super(delivery)
    delivery.closeTimeoutMs = closeTimeoutMs
    core.deliveries.add(delivery)
    this.#core = core
  }

  /**
   * Refuses further appends, waits for pending rows as `waitForFlush` does, and frees the channel. Even when it
   * rejects, the channel is closed and every append has settled. Later calls wait for the first, and then resolve.
   */
  close(options?: CloseOptions): Promise<void> {
    const closing = {
      reasonFor: () => REASON,
      pendingCode: REASON.code,
      timeoutCode: 'ChannelWaitForFlushTimeout',
    } as const
    return this.#core.close(() => readClose(options, UnorderedChannel.deliveryOf(this)?.closeTimeoutMs), closing)
  }

  /** This channel's metrics, as of now. */
  getStats(): Stats {
    return this.#core.getStats()
  }

  /** `await using` closes with the defaults. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
