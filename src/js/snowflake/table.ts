import type { ConnectionCore } from '../channel/connection-core'
import { NativeDelivery } from '../channel/native-delivery'
import { RowRules } from '../encode/rules'
import type { BinaryInputFormat } from '../encode/special'
import { log } from '../log'
import type { ChannelInfo, Target } from '../native/messages'
import type { TableSchema } from '../tables/schema'

/** One pipe of a connection, which its Elastic channel and its Named channels write to. */
export class Table {
  readonly id: number
  readonly elastic: NativeDelivery
  readonly logFields: { table?: string }
  readonly rules: RowRules
  #schema: TableSchema | undefined
  #wasRedeclared = false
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
    this.rules = new RowRules(() => this.binaryFormat, { ...core.bridge.logFields, ...this.logFields })
    this.elastic = new NativeDelivery(core, { channel, rules: this.rules, logFields: this.logFields })
    core.deliveries.add(this.elastic)
  }

  /** The latest declaration holds for all of the table's channels, so that a module can be reloaded with a new one. */
  declare(schema: TableSchema): void {
    if (schema === this.#schema) return
    if (this.#schema?.differsFrom(schema) && !this.#wasRedeclared) {
      this.#wasRedeclared = true
      const fields = { ...this.core.bridge.logFields, ...this.logFields }
      log('warn', 'The table now has another definition. Its rows are checked against the one given last.', fields)
    }
    this.rules.schema = this.#schema = schema
  }

  /** It is not known for a custom pipe until Snowflake has said. */
  get binaryFormat(): BinaryInputFormat | undefined {
    this.#binaryFormat ??= this.core.bridge.query('GetBinaryFormat', { table: this.id }) ?? undefined
    return this.#binaryFormat
  }
}
