import type { BinaryInputFormat } from '../encode/special'
import { StreamingIngestError } from '../errors'
import type { Stats } from '../metrics'
import { type Bridge, closedClient } from '../native/bridge'
import { type CloseOptions, readClose } from '../pipeline/close'
import type { Lane } from '../pipeline/lane'
import { readWait, type Wait, type WaitOptions } from '../wait'
import { type Pipe, StreamingIngestElasticChannel } from './elastic-channel'
import { NamedChannels, type OpenChannelOptions, type OpenChannelResult } from './named-channels'
import type { ChannelStatus } from './status'

/** A signed-in connection to one pipe. Create it once and keep it: an idle client makes no requests. */
export class StreamingIngestClient {
  /** Names the client in logs. */
  readonly clientName: string
  /** As given. */
  readonly dbName: string
  /** As given. */
  readonly schemaName: string
  /** As given, or the table's default pipe, `<table>-STREAMING`. */
  readonly pipeName: string
  /** How a `Buffer` is written, from the `binary_input_format` property. */
  readonly binaryInputFormat: BinaryInputFormat

  readonly #bridge: Bridge
  readonly #elasticLane: Lane
  readonly #elastic: StreamingIngestElasticChannel
  readonly #named: NamedChannels
  #closing: Promise<void> | undefined

  /** @internal */
  constructor(clientName: string, pipe: Pipe, elasticLane: Lane) {
    this.clientName = clientName
    this.dbName = pipe.dbName
    this.schemaName = pipe.schemaName
    this.pipeName = pipe.pipeName
    this.binaryInputFormat = pipe.binaryInputFormat
    this.#bridge = elasticLane.bridge
    this.#elasticLane = elasticLane
    this.#elastic = new StreamingIngestElasticChannel(elasticLane, pipe)
    this.#named = new NamedChannels(elasticLane.bridge, pipe)
  }

  /** True from the moment `close` is called. */
  get isClosed(): boolean {
    return this.#closing !== undefined
  }

  /** The same instance each time. Give `Row` to have column names checked. */
  async getElasticChannel<Row extends object = object>(): Promise<StreamingIngestElasticChannel<Row>> {
    this.#checkOpen()
    return this.#elastic
  }

  /**
   * Opens a Named channel, creating it if need be, and takes it from any other writer.
   * A name that is open on this client rejects with `ChannelAlreadyExists`, unless that channel has failed.
   * It waits up to two minutes for an earlier writer's rows to commit. Resume from the offset in `status`.
   */
  async openChannel<Row extends object = object>(options: OpenChannelOptions): Promise<OpenChannelResult<Row>> {
    this.#checkOpen()
    return this.#named.open(options)
  }

  /** Makes Snowflake forget a Named channel and its offset. If it is open on this client, its pending rows fail. */
  async dropChannel(name: string): Promise<void> {
    this.#checkOpen()
    await this.#named.drop(name)
  }

  /** Asks Snowflake, in one request. The keys are the names as given. An unknown channel is absent. */
  async getChannelStatuses(names: readonly string[]): Promise<Record<string, ChannelStatus>> {
    this.#checkOpen()
    const statuses = await this.#named.statuses(names)
    return Object.fromEntries(statuses.filter((entry): entry is [string, ChannelStatus] => entry[1] !== undefined))
  }

  /** Asks Snowflake, in one request. A channel that is unknown, or has committed nothing, gives `null`. */
  async getLatestCommittedOffsetTokens(names: readonly string[]): Promise<Record<string, string | null>> {
    this.#checkOpen()
    const statuses = await this.#named.statuses(names)
    return Object.fromEntries(statuses.map(([name, status]) => [name, status?.latestCommittedOffsetToken ?? null]))
  }

  /** Sends what every channel has gathered, without waiting. */
  initiateFlush(): void {
    this.#checkOpen()
    for (const lane of this.#lanes()) lane.flush()
  }

  /**
   * Starts a flush and waits until every row appended before the call has an outcome, which on a Named channel
   * is its commit. Rejects with
   * `ClientWaitForFlushTimeout`, or with a failure that neither a promise nor a handler has reported.
   */
  async waitForFlush(wait?: Wait): Promise<void> {
    this.#checkOpen()
    const options = readWait(wait)
    await this.#onEveryLane((lane) => lane.waitForFlush(options, 'ClientWaitForFlushTimeout'))
  }

  /**
   * Refuses further appends, waits for pending rows as `waitForFlush` does, and frees the client. Even when it
   * rejects, the client is closed and every append has settled. Later calls wait for the first, and then resolve.
   */
  async close(options?: CloseOptions): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {})
    this.#closing = this.#shutDown(readClose(options))
    await this.#closing
  }

  /** This client's metrics, as of now. It works after `close` too. */
  getStats(): Stats {
    for (const lane of this.#lanes()) lane.handOver()
    return this.#bridge.stats()
  }

  /** `await using` closes with the defaults. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  #checkOpen(): void {
    if (this.isClosed) throw closedClient()
  }

  #lanes(): Lane[] {
    return [this.#elasticLane, ...this.#named.lanes()]
  }

  /** Runs `work` on every lane, and throws one failure: a loss before a timeout. Other losses wait for the next flush. */
  async #onEveryLane(work: (lane: Lane) => Promise<void>): Promise<void> {
    const outcomes = await Promise.all(
      this.#lanes().map((lane) =>
        work(lane).then(
          () => [],
          (error: unknown) => [{ lane, error }],
        ),
      ),
    )
    const failures = outcomes.flat()
    const losses = failures.filter(({ error }) => error instanceof StreamingIngestError && error.httpStatusCode !== 408)
    for (const { lane, error } of losses.slice(1)) lane.reporter.unreported ??= error as StreamingIngestError
    const first = losses[0] ?? failures[0]
    if (first) throw first.error
  }

  async #shutDown(wait: WaitOptions | undefined): Promise<void> {
    this.#named.isClosed = true
    const close = (lane: Lane) => {
      const code = lane === this.#elasticLane ? 'ClosedElasticChannelError' : 'ClosedChannelError'
      const reason = { code, message: 'The channel closed with its client. Create a new one.' } as const
      return lane.close(reason, 'ClosedClientError', wait, 'ClientWaitForFlushTimeout')
    }
    try {
      await this.#onEveryLane(close)
    } finally {
      this.#bridge.release()
    }
  }
}
