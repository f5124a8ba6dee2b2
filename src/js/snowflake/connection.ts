import { ConnectionCore } from '../channel/connection-core'
import type { BinaryInputFormat } from '../encode/special'
import { failure } from '../errors'
import { serveMetricsIfEnabled } from '../metrics'
import type { Target } from '../native/messages'
import { schemaOf } from '../tables/define-table'
import type { TableDefinition } from '../tables/definition'
import { checkOptions, readName, readTuning, type TuningOptions } from '../tuning'
import { readWait, type Wait, within } from '../wait'
import { ChannelOwner } from './channel-owner'
import { StreamingIngestElasticChannel } from './elastic-channel'
import { NamedChannels, type OpenChannelOptions, type OpenChannelResult } from './named-channels'
import { labelOf, readTarget } from './names'
import type { ConnectionProperties } from './options'
import { DISCOVER, loadProfile } from './profile'
import { Table } from './table'

/** For `connect`. All of a connection's tables share these limits, and `maxInFlightRequests` defaults to 32. */
export interface ConnectOptions extends TuningOptions {
  /**
   * A JSON file of `ConnectionProperties`. With neither this nor `properties`, the connection reads
   * `SNOWFLAKE_PROFILE`, then the variables of Snowflake's CLI such as `SNOWFLAKE_ACCOUNT`, then `connections.toml`.
   */
  profilePath?: string
  /** These override the profile file, or the connection that `connectionName` names. */
  properties?: ConnectionProperties | Record<string, unknown>
  /** A connection in Snowflake's `connections.toml`. Default: that file's default connection, as the last resort. */
  connectionName?: string
  /** The database of a table whose name has none. Default: `SNOWFLAKE_DATABASE`, or the saved connection's. */
  dbName?: string
  /** The schema of a table whose name has none. Default: `SNOWFLAKE_SCHEMA`, or the saved connection's. */
  schemaName?: string
  /** Names the connection in logs and metrics. Default `snowfeed`. */
  clientName?: string
}

interface Entry {
  table: Table
  named: NamedChannels
  /** It is made when the program first asks for it, so that it has the program's spelling. */
  channel?: StreamingIngestElasticChannel
}

const OPTIONS = ['profilePath', 'properties', 'connectionName', 'dbName', 'schemaName', 'clientName']

/**
 * Gives a connection for any number of tables. Like a database pool, it makes no request until it is used, so it can
 * be created at module level. A wrong option, profile or key throws at once.
 */
export function connect(options?: ConnectOptions): Connection {
  return new Connection(options ?? {})
}

/** One sign-in, one pool of sockets, one memory budget and one spool, shared by many tables. */
export class Connection extends ChannelOwner {
  readonly #core: ConnectionCore
  readonly #defaults: { dbName: string | null; schemaName: string | null }
  readonly #binaryFormat: BinaryInputFormat | null
  readonly #byId = new Map<number, Entry>()
  /** Programs ask for a table in every request, so a name is parsed only once. */
  readonly #bySpelling = new Map<string, Entry>()

  /**
   * @internal With `drain`, it leaves the rows in the spool until its first flush. `formerHost` lets it send those that
   * were spooled for the account under another host name.
   */
  constructor(options: ConnectOptions, drain?: { formerHost: string | undefined }) {
    checkOptions(options, [], OPTIONS)
    const optional = (name: 'dbName' | 'schemaName') => (options[name] == null ? null : readName(name, options[name]))
    const [dbName, schemaName] = [optional('dbName'), optional('schemaName')]
    const { profilePath, properties, connectionName } = options
    if (profilePath != null && connectionName != null)
      throw failure('ConfigError', 'Give profilePath or connectionName, not both.')
    const name = readName('clientName', options.clientName ?? 'snowfeed')
    const tuning = readTuning(options, { maxInFlightRequests: 32 })
    const core = new ConnectionCore({ name, tuning, hasManyTables: true })
    super(core, 'connection')
    this.#core = core
    const { bridge } = core
    try {
      const discovers = connectionName != null || (profilePath ?? properties) == null
      const profile = loadProfile(bridge, { profilePath, properties, connectionName, [DISCOVER]: discovers })
      this.#defaults = { dbName: dbName ?? profile.dbName, schemaName: schemaName ?? profile.schemaName }
      this.#binaryFormat = profile.binaryFormat
      bridge.on.adopted = ({ channel, target }) => this.#byId.has(channel) || (target && this.#open(target))
      bridge.query('OpenSnowflakeSpool', { soleTarget: null, formerHost: drain?.formerHost ?? null, adoptsNow: !drain })
    } catch (error) {
      bridge.release()
      throw error
    }
    bridge.events.drain()
    void serveMetricsIfEnabled()
  }

  /**
   * Gives a table's Elastic channel, the same instance each time, and makes no request. `table` is `DB.SCHEMA.TABLE`,
   * or its last parts if `dbName` and `schemaName` are known. Put a part in double quotes to keep its case.
   * `pipeName` names a custom pipe in that schema, in place of the table's default pipe.
   *
   * Given a definition from `defineTable`, the connection checks every row for that table from then on.
   */
  table<Row extends object = object>(
    table: string | TableDefinition<Row>,
    options?: {
      /** A custom pipe in the table's schema. Default: the table's own pipe, `<table>-STREAMING`. */
      pipeName?: string
    },
  ): StreamingIngestElasticChannel<Row> {
    const entry = this.#entryFor(table, options?.pipeName)
    entry.channel ??= new StreamingIngestElasticChannel(entry.table)
    return entry.channel
  }

  /**
   * Opens a Named channel of a table, creating it if need be, and takes it from any other writer. It waits up to two
   * minutes for an earlier writer's rows to commit, unless `takeOver` is set. Resume from the offset in `status`.
   */
  async openChannel<Row extends object = object>(
    table: string | TableDefinition<Row>,
    options: OpenChannelOptions & {
      /** A custom pipe in the table's schema. Default: the table's own pipe, `<table>-STREAMING`. */
      pipeName?: string
    },
  ): Promise<OpenChannelResult<Row>> {
    return this.#entryFor(table, options?.pipeName).named.open(options)
  }

  /** Signs in, or rejects with the cause. Appends do not need it, and it may be called again after a failure. */
  async ready(wait?: Wait): Promise<void> {
    this.#core.checkOpen()
    const options = readWait(wait)
    options.signal?.throwIfAborted()
    const timedOut = () =>
      failure('HttpRetriesExhaustedError', `After ${options.timeoutMs} ms, the sign-in has not ended.`)
    await within(this.#core.bridge.call('SignIn', { isOptional: false }), options, timedOut)
  }

  /** @internal `table` is spelt as in the label of a metric. */
  static acknowledgedRows(connection: Connection, table: string): number {
    return connection.#core.bridge.query('GetAcknowledgedRows', { table })
  }

  #entryFor(table: string | TableDefinition, pipeName: string | undefined): Entry {
    if (typeof table !== 'object' || table === null) return this.#entryNamed(table, pipeName)
    const schema = schemaOf(table)
    const entry = this.#entryNamed(table.name, pipeName)
    entry.table.declare(schema)
    return entry
  }

  #entryNamed(table: string, pipeName: string | undefined): Entry {
    this.#core.checkOpen()
    const spelling = pipeName == null ? table : JSON.stringify([table, pipeName])
    let entry = this.#bySpelling.get(spelling)
    if (entry === undefined) {
      const target = readTarget(table, pipeName, this.#defaults)
      entry = this.#open(target)
      if (entry.channel === undefined) entry.table.target = target
      this.#bySpelling.set(spelling, entry)
    }
    return entry
  }

  #open(target: Target): Entry {
    const channel = this.#core.bridge.query('OpenTable', { target })
    let entry = this.#byId.get(channel.id)
    if (entry === undefined) {
      const table = new Table(this.#core, target, channel, this.#binaryFormat, labelOf(target))
      entry = { table, named: new NamedChannels(table) }
      this.#byId.set(channel.id, entry)
    }
    return entry
  }
}
