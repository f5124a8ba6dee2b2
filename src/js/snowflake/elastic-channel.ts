import type { BinaryInputFormat } from '../encode/special'
import type { Lane } from '../pipeline/lane'
import { UnorderedChannel } from '../pipeline/unordered-channel'
import { type ChannelStatus, type StatusData, statusFrom } from './status'

export interface Pipe {
  readonly dbName: string
  readonly schemaName: string
  readonly pipeName: string
  readonly binaryInputFormat: BinaryInputFormat
}

/**
 * Streams rows into Snowflake at least once, in no particular order. It closes with its client.
 *
 * Snowflake can still reject a row after acknowledging it, for a wrong type say. That shows only in
 * `rowsErrorCount` of `getChannelStatus()` and in the table's error table.
 */
export class StreamingIngestElasticChannel<Row extends object = object> extends UnorderedChannel<Row> {
  /** Always `ELASTIC`. */
  readonly channelName: string = 'ELASTIC'
  /** As given to the client. */
  readonly dbName: string
  /** As given to the client. */
  readonly schemaName: string
  /** As on the client. */
  readonly pipeName: string
  /** How a `Buffer` is written, from the `binary_input_format` property. */
  readonly binaryInputFormat: BinaryInputFormat
  readonly #lane: Lane

  /** @internal */
  constructor(lane: Lane, pipe: Pipe) {
    super(lane)
    this.#lane = lane
    this.dbName = pipe.dbName
    this.schemaName = pipe.schemaName
    this.pipeName = pipe.pipeName
    this.binaryInputFormat = pipe.binaryInputFormat
  }

  /** Asks Snowflake. The counts cover every producer on the pipe, and trail acknowledgements by seconds. */
  async getChannelStatus(): Promise<ChannelStatus> {
    this.#lane.checkOpen()
    return statusFrom(await this.#lane.bridge.call<StatusData>({ call: 'elasticStatus' }))
  }
}
