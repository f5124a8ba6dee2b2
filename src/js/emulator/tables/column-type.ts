import { isString, textOf, unquote } from './json-text'

const MAX_QUOTED_CHARACTERS = 200

/** A value in a table. */
export interface Stored {
  /** As `Emulator.rows` gives it. */
  value: unknown
  /** As the SQL API gives it. Null is SQL NULL. */
  cell: string | null
}

/** How a query may compare cells, or reach into them. */
export type Family = 'number' | 'text' | 'timestamp' | 'json' | 'other'

export interface ColumnType {
  /** As `DESCRIBE TABLE` prints it. */
  name: string
  family: Family
  /** Whether a JSON null is a value, rather than SQL NULL. */
  keepsJsonNull?: boolean
  /** Whether a field of a CSV file is read as JSON. */
  readsCsvAsJson?: boolean
  /** Takes one value's JSON text. Throws a `RowError`. */
  store(json: string): Stored
}

/** The code and SQL state of each kind of rejection. */
const CAUSES = {
  binary: [100115, '22000'],
  boolean: [100037, '22018'],
  cast: [100071, '22000'],
  date: [100040, '22007'],
  json: [100069, '22P02'],
  length: [100078, '22000'],
  null: [100072, '22000'],
  number: [100038, '22018'],
  range: [100039, '22003'],
  time: [100108, '22007'],
  timestamp: [100035, '22007'],
} as const

/** Why a row is rejected. It is thrown, but is no `Error`: a stack for each bad row would be slow. */
export class RowError {
  readonly code: number
  readonly sqlState: string
  readonly reason: string
  readonly isInvalidJson: boolean
  column: string | null = null

  constructor(cause: keyof typeof CAUSES, reason: string) {
    ;[this.code, this.sqlState] = CAUSES[cause]
    this.reason = reason
    this.isInvalidJson = cause === 'json'
  }
}

/** A value as a reason quotes it. Like Snowflake, it escapes nothing. */
export function quoted(json: string): string {
  const text = textOf(json)
  return `'${text.length > MAX_QUOTED_CHARACTERS ? `${text.slice(0, MAX_QUOTED_CHARACTERS)}...` : text}'`
}

export const cannotCast = (json: string, target: string) =>
  new RowError('cast', `Failed to cast variant value ${quoted(json)} to ${target}`)

/** For a type that can be cast from a string and from nothing else. */
export function stringFor(json: string, target: string): string {
  if (!isString(json)) throw cannotCast(json, target)
  return unquote(json)
}
