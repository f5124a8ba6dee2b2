import type { ConnectionCore } from '../channel/connection-core'
import type { BinaryInputFormat } from '../encode/special'
import { ChannelOwner } from './channel-owner'
import { StreamingIngestElasticChannel } from './elastic-channel'
import { NamedChannels, type OpenChannelOptions, type OpenChannelResult } from './named-channels'
import type { ChannelStatus } from './status'
import type { Table } from './table'

/** A signed-in connection with one table or pipe. Create it once and keep it: an idle client makes no requests. */
export class StreamingIngestClient extends ChannelOwner {
  /** Names the client in logs. */
  readonly clientName: string
  /** As given. */
  readonly dbName: string
  /** As given. */
  readonly schemaName: string
  /** As given, or the table's default pipe, `<table>-STREAMING`. */
  readonly pipeName: string

  readonly #core: ConnectionCore
  readonly #elastic: StreamingIngestElasticChannel
  readonly #named: NamedChannels

  /** @internal */
  constructor(clientName: string, table: Table) {
    super(table.core, 'client')
    this.clientName = clientName
    this.dbName = table.target.dbName
    this.schemaName = table.target.schemaName
    this.pipeName = table.target.pipeName
    this.#core = table.core
    this.#elastic = new StreamingIngestElasticChannel(table)
    this.#named = new NamedChannels(table)
  }

  /** How a `Buffer` is written: the `binary_input_format` property, or else the pipe's own format once it is known. */
  get binaryInputFormat(): BinaryInputFormat {
    return this.#elastic.binaryInputFormat
  }

  /** The same instance each time. Give `Row` to have column names checked. */
  async getElasticChannel<Row extends object = object>(): Promise<StreamingIngestElasticChannel<Row>> {
    this.#core.checkOpen()
    return this.#elastic
  }

  /**
   * Opens a Named channel, creating it if need be, and takes it from any other writer.
   * A name that is open on this client rejects with `ChannelAlreadyExists`, unless that channel has failed.
   * It waits up to two minutes for an earlier writer's rows to commit, unless `takeOver` is set.
   * Resume from the offset in `status`.
   */
  async openChannel<Row extends object = object>(options: OpenChannelOptions): Promise<OpenChannelResult<Row>> {
    this.#core.checkOpen()
    return this.#named.open(options)
  }

  /** Makes Snowflake forget a Named channel and its offset. If it is open on this client, its pending rows fail. */
  async dropChannel(name: string): Promise<void> {
    this.#core.checkOpen()
    await this.#named.drop(name)
  }

  /** Asks Snowflake, in one request. The keys are the names as given. An unknown channel is absent. */
  async getChannelStatuses(names: readonly string[]): Promise<Record<string, ChannelStatus>> {
    this.#core.checkOpen()
    const statuses = await this.#named.statuses(names)
    return Object.fromEntries(statuses.filter((entry): entry is [string, ChannelStatus] => entry[1] !== undefined))
  }

  /** Asks Snowflake, in one request. A channel that is unknown, or has committed nothing, gives `null`. */
  async getLatestCommittedOffsetTokens(names: readonly string[]): Promise<Record<string, string | null>> {
    this.#core.checkOpen()
    const statuses = await this.#named.statuses(names)
    return Object.fromEntries(statuses.map(([name, status]) => [name, status?.latestCommittedOffsetToken ?? null]))
  }
}
