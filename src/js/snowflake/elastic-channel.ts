import { UnorderedChannel } from '../channel/unordered-channel'
import type { BinaryInputFormat } from '../encode/special'
import { type ChannelStatus, statusFrom } from './status'
import type { Table } from './table'

/**
 * Streams rows into Snowflake at least once, in no particular order. It closes with its connection or client.
 *
 * Snowflake can still reject a row after acknowledging it, for a wrong type say. `defineTable` catches most such
 * rows at the append. The rest are logged seconds later, counted in `rowsRejected`, and shown by `snowfeed errors`.
 */
export class StreamingIngestElasticChannel<Row extends object = object> extends UnorderedChannel<Row> {
  /** Always `ELASTIC`. */
  readonly channelName: string = 'ELASTIC'
  /** As it was given. */
  readonly dbName: string
  /** As it was given. */
  readonly schemaName: string
  /** As it was given, or the table's default pipe, `<table>-STREAMING`. */
  readonly pipeName: string
  readonly #table: Table

  /** @internal */
  constructor(table: Table) {
    super(table.elastic)
    this.#table = table
    this.dbName = table.target.dbName
    this.schemaName = table.target.schemaName
    this.pipeName = table.target.pipeName
  }

  /** How a `Buffer` is written: the `binary_input_format` property, or else the pipe's own format once it is known. */
  get binaryInputFormat(): BinaryInputFormat {
    return this.#table.binaryFormat ?? 'BASE64'
  }

  /** Asks Snowflake. The counts cover every producer on the pipe, and trail acknowledgements by seconds. */
  async getChannelStatus(): Promise<ChannelStatus> {
    this.#table.elastic.checkOpen()
    return statusFrom(await this.#table.core.bridge.call('GetElasticStatus', { table: this.#table.id }))
  }
}
