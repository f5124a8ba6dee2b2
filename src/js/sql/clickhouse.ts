import { type Column, type ColumnType, timeColumnOf } from './design'
import { comment } from './quote'
import { list } from './script'

const TIME = { type: "DateTime64(6, 'UTC')", codec: 'Delta(8), ZSTD(1)' }
const STORAGE: Record<ColumnType, { type: string; codec?: string }> = {
  STRING: { type: 'String' },
  // ClickHouse wraps an integer that is too large, without an error. This one holds all 38 digits.
  'NUMBER(38, 0)': { type: 'Int128' },
  FLOAT: { type: 'Float64' },
  BOOLEAN: { type: 'Bool' },
  // Date32 would move a day before 1900 or after 2299 to the end of that range, without an error.
  DATE: { ...TIME, type: "DateTime64(0, 'UTC')" },
  TIMESTAMP_TZ: TIME,
  TIMESTAMP_NTZ: TIME,
  // The JSON type takes only objects, and drops their nulls.
  VARIANT: { type: 'String' },
}

/** Enough for a retry that comes hours later, at one insert a second. */
const REMEMBERED_INSERTS = 10_000

const LAST_DATE_TIME = 2 ** 32 - 1

const escaped = (character: string) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it escapes
const quoted = (name: string) => `\`${name.replace(/[\\`]/g, '\\$&').replace(/[\0-\x1f]/g, escaped)}\``

export interface ClickHouseTable {
  name: string
  /** Named as the rows spell their keys. */
  columns: Column[]
  ttlDays?: number
}

interface Layout {
  about: string[]
  addedColumns: string[]
  keys: string[]
  ttl(interval: string): string
}

const byEventTime = (time: string): Layout => ({
  about: ['One partition for each month of event time. A row without a time is kept, and never expires.'],
  addedColumns: [],
  keys: [`PARTITION BY toYYYYMM(${time})`, `ORDER BY ${time}`],
  ttl(interval) {
    // A TTL is a DateTime, which would wrap a time before 1970 or after 2106 around, and so expire the wrong rows.
    const seconds = `toInt64(assumeNotNull(${time}) + ${interval})`
    return `TTL toDateTime(least(greatest(${seconds}, 1), ${LAST_DATE_TIME})) DELETE WHERE ${time} IS NOT NULL`
  },
})

function byArrival(columns: Column[]): Layout {
  let name = 'inserted_at'
  while (columns.some((column) => column.name.toLowerCase() === name)) name += '_'
  return {
    about: [
      `The rows have no time, so ${name} records their arrival. It is no partition key, because`,
      'a retry that reached another partition could land twice.',
    ],
    addedColumns: [`${quoted(name)} DateTime('UTC') DEFAULT now() CODEC(Delta(4), ZSTD(1))`],
    keys: [`ORDER BY ${quoted(name)}`],
    ttl: (interval) => `TTL ${quoted(name)} + ${interval}`,
  }
}

function definitionOf(column: Column): string {
  const { type, codec = 'ZSTD(1)' } = STORAGE[column.type]
  return `${quoted(column.name)} Nullable(${type}) CODEC(${codec})`
}

/** One statement with no database in it, so that it can be posted to any. */
export function clickHouseTable({ name, columns, ttlDays }: ClickHouseTable): string {
  const time = timeColumnOf(columns)
  const layout = time ? byEventTime(quoted(time.name)) : byArrival(columns)
  const about = [
    'A key that has no column is dropped: add a new one with ALTER TABLE. Nested values are kept as JSON text.',
    'The deduplication window makes a retried batch land once.',
    ...layout.about,
  ]
  return `${[
    ...about.map(comment),
    `CREATE TABLE IF NOT EXISTS ${quoted(name)}`,
    `(\n${list([...columns.map(definitionOf), ...layout.addedColumns])}\n)`,
    'ENGINE = MergeTree',
    ...layout.keys,
    ...(ttlDays ? [layout.ttl(`INTERVAL ${ttlDays} DAY`)] : []),
    `SETTINGS non_replicated_deduplication_window = ${REMEMBERED_INSERTS}, allow_nullable_key = 1`,
  ].join('\n')};\n`
}
