import { Channel, ELASTIC } from './channel'
import type { CommitLog } from './commit-log'
import type { ObjectName } from './identifiers'
import { NamedChannel } from './named-channel'

/** The channels that feed one table. */
export class Pipe {
  readonly id: ObjectName
  /** See `Destination.owner`. */
  owner: object | undefined
  elastic: Channel
  /** By upper-case name. */
  readonly named = new Map<string, NamedChannel>()
  // Outlives a drop, so that a writer from before it cannot append to a new channel of the same name.
  readonly #openCounts = new Map<string, number>()
  readonly #commitLog: CommitLog

  constructor(id: ObjectName, commitLog: CommitLog) {
    this.id = id
    this.elastic = new Channel(ELASTIC, commitLog)
    this.#commitLog = commitLog
  }

  open(name: string, offsetToken: string | undefined): { channel: NamedChannel; continuationToken: string } {
    const channel = this.named.get(name) ?? new NamedChannel(name, this.#commitLog)
    this.named.set(name, channel)
    const clientSequencer = this.#openCounts.get(name) ?? 0
    this.#openCounts.set(name, clientSequencer + 1)
    return { channel, continuationToken: channel.open(clientSequencer, offsetToken) }
  }

  drop(channel: NamedChannel): void {
    channel.loseUncommitted()
    this.named.delete(channel.name)
  }

  dropChannels(): void {
    for (const channel of this.named.values()) this.drop(channel)
    this.elastic = new Channel(ELASTIC, this.#commitLog)
  }

  /** The wire form of a channel's status. */
  statusOf(channel: Channel): object {
    return {
      database_name: this.id.database,
      schema_name: this.id.schema,
      pipe_name: this.id.name,
      channel_name: channel.name,
      channel_status_code: channel.statusCode,
      last_committed_offset_token: channel.offsetToken,
      created_on_ms: channel.createdOnMs,
      rows_inserted: channel.rowsParsed - channel.rowsRejected,
      rows_parsed: channel.rowsParsed,
      rows_error_count: channel.rowsRejected,
      last_error_offset_upper_bound: channel.lastError?.offsetToken ?? null,
      last_error_message: channel.lastError?.message ?? null,
      last_error_timestamp_ms: channel.lastError?.atMs ?? null,
      snowflake_avg_processing_latency_ms: 0,
    }
  }
}
