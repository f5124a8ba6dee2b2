import { ConnectionCore, checkOptions, failure, readName, readTuning, StandaloneChannel } from '../core'
import type { TuningOptions } from '../tuning'

/** For `createClickHouseChannel`. `lingerMs` defaults to 1,000 here: about one insert a second. */
export interface ClickHouseOptions extends TuningOptions {
  /** The HTTP interface, such as `http://localhost:8123` or `https://host:8443`. */
  url: string
  /** Exactly as it is spelt in ClickHouse, without quotes. */
  database: string
  /** Spelt in the same way. On plain MergeTree it needs `non_replicated_deduplication_window`, or a retry can land twice. */
  table: string
  /** Default: the server's `default` user. */
  username?: string
  /** That user's password. Default: none. */
  password?: string
  /** Sent with each insert. `{ input_format_skip_unknown_fields: 0 }` fails a row with a key that has no column. */
  settings?: Record<string, string | number | boolean>
}

/** The Elastic channel's methods, for a ClickHouse table. Each batch lands once. */
export type ClickHouseChannel<Row extends object = object> = StandaloneChannel<Row>

/** It makes no request, so that an outage of ClickHouse does not stop a producer from starting. */
export async function createClickHouseChannel<Row extends object = object>(
  options: ClickHouseOptions,
): Promise<ClickHouseChannel<Row>> {
  checkOptions(options, ['url', 'database', 'table'], ['username', 'password', 'settings'])
  const config = {
    url: readName('url', options.url),
    database: readName('database', options.database),
    table: readName('table', options.table),
    username: readOptionalText('username', options.username),
    password: readOptionalText('password', options.password),
    settings: readSettings(options.settings ?? {}),
  }
  const tuning = readTuning(options, { lingerMs: 1000 })
  return ConnectionCore.open({ name: `clickhouse:${config.table}`, tuning }, async (core) => {
    const channel = new StandaloneChannel<Row>(core, core.bridge.query('StartClickHouse', { config }), 'BASE64')
    if (tuning.spool) await core.bridge.call('Adopt', {})
    return channel
  })
}

function readOptionalText(name: string, value: unknown): string | null {
  if (value == null || typeof value === 'string') return value ?? null
  throw failure('ConfigError', `${name} must be a string.`)
}

function readSettings(settings: unknown): Record<string, string> {
  const wrong = () => failure('ConfigError', 'settings must be an object of strings, numbers and booleans.')
  if (typeof settings !== 'object' || settings === null || Array.isArray(settings)) throw wrong()
  const asText = (value: unknown) => {
    if (!['string', 'number', 'boolean'].includes(typeof value)) throw wrong()
    return String(typeof value === 'boolean' ? Number(value) : value)
  }
  return Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, asText(value)]))
}
