import type { ConnectionCore } from '../channel/connection-core'
import { NativeDelivery } from '../channel/native-delivery'
import type { BinaryInputFormat } from '../encode/special'
import type { ChannelInfo, Target } from '../native/messages'

/** One pipe of a connection, which its Elastic channel and its Named channels write to. */
export class Table {
  readonly id: number
  readonly elastic: NativeDelivery
  readonly logFields: { table?: string }
  #binaryFormat: BinaryInputFormat | undefined

  /** `binaryFormat` is the profile's, if it has one. `label` names the table in logs. */
  constructor(
    readonly core: ConnectionCore,
    public target: Target,
    channel: ChannelInfo,
    binaryFormat: BinaryInputFormat | null,
    label?: string,
  ) {
    this.id = channel.id
    this.logFields = label === undefined ? {} : { table: label }
    this.#binaryFormat = binaryFormat ?? undefined
    this.elastic = new NativeDelivery(core, {
      channel,
      binaryFormat: () => this.binaryFormat,
      logFields: this.logFields,
    })
    core.deliveries.add(this.elastic)
  }

  /** It is not known for a custom pipe until Snowflake has said. */
  get binaryFormat(): BinaryInputFormat | undefined {
    this.#binaryFormat ??= this.core.bridge.query('GetBinaryFormat', { table: this.id }) ?? undefined
    return this.#binaryFormat
  }
}
