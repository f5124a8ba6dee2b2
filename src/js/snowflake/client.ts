import { type CloseOptions, readClose } from '../channel/close'
import type { ConnectionCore } from '../channel/connection-core'
import type { BinaryInputFormat } from '../encode/special'
import type { Health } from '../health'
import type { Stats } from '../metrics'
import { readWait, type Wait } from '../wait'
import { StreamingIngestElasticChannel } from './elastic-channel'
import { closingOf, NamedChannels, type OpenChannelOptions, type OpenChannelResult } from './named-channels'
import type { ChannelStatus } from './status'
import type { Table } from './table'

/** A signed-in connection with one table or pipe. Create it once and keep it: an idle client makes no requests. */
export class StreamingIngestClient {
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

  /** True from the moment `close` is called. */
  get isClosed(): boolean {
    return this.#core.isClosed
  }

  /** The same instance each time. Give `Row` to have column names checked. */
  async getElasticChannel<Row extends object = object>(): Promise<StreamingIngestElasticChannel<Row>> {
    this.#core.checkOpen()
    return this.#elastic
  }

  /**
   * Opens a Named channel, creating it if need be, and takes it from any other writer.
   * A name that is open on this client rejects with `ChannelAlreadyExists`, unless that channel has failed.
   * It waits up to two minutes for an earlier writer's rows to commit. Resume from the offset in `status`.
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

  /** Sends what every channel has gathered, without waiting. */
  initiateFlush(): void {
    this.#core.flush()
  }

  /**
   * Starts a flush and waits until every row appended before the call has an outcome, which on a Named channel
   * is its commit. Rejects with
   * `ClientWaitForFlushTimeout`, or with a failure that neither a promise nor a handler has reported.
   */
  async waitForFlush(wait?: Wait): Promise<void> {
    await this.#core.waitForFlush(readWait(wait))
  }

  /**
   * Refuses further appends, waits for pending rows as `waitForFlush` does, and frees the client. Even when it
   * rejects, the client is closed and every append has settled. Later calls wait for the first, and then resolve.
   */
  close(options?: CloseOptions): Promise<void> {
    return this.#core.close(() => readClose(options), closingOf('client'))
  }

  /** This client's metrics, as of now. It works after `close` too. */
  getStats(): Stats {
    return this.#core.getStats()
  }

  /** Names what is wrong now, as a connection's `health` does. It makes no request. */
  health(): Health {
    return this.#core.health()
  }

  /** `await using` closes with the defaults. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
