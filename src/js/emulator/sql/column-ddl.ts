import { type ColumnType, RowError } from '../tables/column-type'
import { parseDecimal } from '../tables/decimal'
import type { Column } from '../tables/layout'
import { Reader } from './reader'
import { readType } from './type-ddl'

/** What may follow a column's type, and so ends a default's expression. */
const CLAUSES = [
  ...['NOT NULL', 'NULL', 'COLLATE', 'DEFAULT', 'AUTOINCREMENT', 'IDENTITY', 'COMMENT', 'WITH', 'TAG'],
  ...['CONSTRAINT', 'PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY', 'REFERENCES', 'CHECK', 'MASKING', 'PROJECTION'],
]
/** The clauses that have no bearing here on which rows fit. */
const IGNORED_CLAUSES = CLAUSES.slice(CLAUSES.indexOf('COMMENT')).filter((clause) => clause !== 'PRIMARY KEY')
const CONSTRAINT_PROPERTIES = [
  ...['ENFORCED', 'NOT ENFORCED', 'DEFERRABLE', 'NOT DEFERRABLE', 'INITIALLY DEFERRED', 'INITIALLY IMMEDIATE'],
  ...['ENABLE', 'DISABLE', 'VALIDATE', 'NOVALIDATE', 'RELY', 'NORELY'],
]

/** The JSON of a literal, which may be in brackets or have a cast. */
function literalIn(expression: string): string | undefined {
  const reader = new Reader(expression)
  if (reader.isNext('(')) {
    const inner = reader.bracketed()
    return reader.isAtEnd ? literalIn(inner.rest()) : undefined
  }
  const isString = reader.isAtString
  const text = isString ? JSON.stringify(reader.string()) : reader.textUntil([': :'])
  if (reader.take(': :')) readType(reader)
  if (!reader.isAtEnd) return undefined
  if (isString) return text
  if (/^(true|false)$/i.test(text)) return text.toLowerCase()
  const decimal = parseDecimal(text)
  if (!decimal) return undefined
  return /^-?(0|[1-9]\d*)(\.\d+)?$/.test(text)
    ? text
    : `${decimal.isNegative ? '-' : ''}${decimal.digits || 0}e${decimal.exponent}`
}

function fits(type: ColumnType, json: string): boolean {
  try {
    type.store(json)
    // A statement writes bytes in hex, and a row in base64.
    return !type.name.startsWith('BINARY')
  } catch (error) {
    if (error instanceof RowError) return false
    throw error
  }
}

function readDefault(reader: Reader, type: ColumnType): Column['byDefault'] {
  if (reader.take('NULL')) return void reader.textUntil(CLAUSES)
  const text = reader.textUntil(CLAUSES) || reader.fail()
  const json = literalIn(text)
  return { text, json: json !== undefined && fits(type, json) ? json : undefined }
}

function readIdentity(reader: Reader): Column['byDefault'] {
  let [start, step] = reader.isNext('(')
    ? reader
        .bracketed()
        .split()
        .map((item) => item.integer())
    : []
  if (reader.takeAny(['START WITH', 'START =', 'START'])) start = reader.integer()
  if (reader.takeAny(['INCREMENT BY', 'INCREMENT =', 'INCREMENT'])) step = reader.integer()
  const order = reader.takeAny(['ORDER', 'NOORDER']) ?? 'NOORDER'
  return { text: `IDENTITY START ${start ?? 1} INCREMENT ${step ?? 1} ${order}` }
}

/** Reads to its end what follows a column's name. Throws a `SqlError`. */
export function readColumn(name: string, reader: Reader): Column {
  // A virtual column may leave its type to its expression.
  const column: Column = { name, type: readType(reader.isNext('AS') ? new Reader('VARIANT') : reader) }
  while (!reader.isAtEnd) {
    if (reader.take('NOT NULL')) column.isNotNull = true
    else if (reader.take('PRIMARY KEY')) Object.assign(column, { isPrimaryKey: true, isNotNull: true })
    else if (reader.take('COLLATE')) column.collation = reader.string()
    else if (reader.take('DEFAULT')) column.byDefault = readDefault(reader, column.type)
    else if (reader.takeAny(['AUTOINCREMENT', 'IDENTITY'])) column.byDefault = readIdentity(reader)
    else if (reader.takeAny(['GENERATED ALWAYS AS', 'AS'])) column.expression = reader.bracketed().rest()
    else if (reader.takeAny(IGNORED_CLAUSES)) reader.textUntil(CLAUSES)
    else if (!reader.takeAny(['NULL', 'VIRTUAL', ...CONSTRAINT_PROPERTIES])) reader.fail()
  }
  return column
}
