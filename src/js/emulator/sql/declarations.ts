import { printName, splitName, unquoteName } from '../identifiers'
import { isObject } from '../json'
import type { Column } from '../tables/layout'
import { readColumn } from './column-ddl'
import type { Properties } from './properties'
import { Reader, SqlError } from './reader'
import { isAtKnownType } from './type-ddl'

/** One entry of the option `tables`. */
export interface Declaration {
  /** One to three parts. It stands for every table whose name ends in them. */
  name: string[]
  columns: Column[]
  properties: Properties
}

function storedName(key: string): string {
  return /^[A-Za-z_][\w$]*$/.test(key) ? key.toUpperCase() : (unquoteName(key) ?? key)
}

function readDeclaredColumn(where: string, key: string, ddl: unknown): Column {
  const problem = `${where}: the column ${JSON.stringify(key)} needs a name and a type, such as 'NUMBER(10,2) NOT NULL'.`
  if (key === '' || typeof ddl !== 'string') throw new TypeError(problem)
  try {
    const reader = new Reader(ddl)
    return isAtKnownType(reader) ? readColumn(storedName(key), reader) : reader.fail()
  } catch (error) {
    if (!(error instanceof SqlError)) throw error
    throw new TypeError(
      `${problem} ${error.message.split('\n').at(-1)?.replace('syntax error: unexpected', 'It cannot have')}`,
    )
  }
}

const firstRepeat = (names: string[]) => names.find((name, at) => names.indexOf(name) !== at)

function readDeclaration(entry: unknown, where: string): Declaration {
  if (!isObject(entry))
    throw new TypeError(`${where} must be what defineTable returns: an object with name and columns.`)
  const name = typeof entry.name === 'string' ? splitName(entry.name.trim()) : undefined
  if (!name?.length || name.length > 3)
    throw new TypeError(`${where}.name must be TABLE, SCHEMA.TABLE or DB.SCHEMA.TABLE.`)
  const { unknownKeys = 'refuse' } = entry
  if (unknownKeys !== 'refuse' && unknownKeys !== 'keep') {
    throw new TypeError(`${where}.unknownKeys must be 'refuse' or 'keep'.`)
  }
  const entries = isObject(entry.columns) ? Object.entries(entry.columns) : []
  if (entries.length === 0) throw new TypeError(`${where}.columns must map at least one column's name to its type.`)
  const columns = entries.map(([key, ddl]) => readDeclaredColumn(where, key, ddl))
  const repeated = firstRepeat(columns.map((column) => column.name))
  if (repeated !== undefined) throw new TypeError(`${where} has the column ${JSON.stringify(repeated)} twice.`)
  const properties: Properties = new Map([['ERROR_LOGGING', 'TRUE']])
  if (unknownKeys === 'keep') properties.set('ENABLE_SCHEMA_EVOLUTION', 'TRUE')
  return { name, columns, properties }
}

/** Gives the fullest names first, so that they win. Throws a `TypeError`. */
export function readDeclarations(tables: unknown): Declaration[] {
  if (!Array.isArray(tables)) throw new TypeError('tables must be an array of what defineTable returns.')
  const declarations = Array.from(tables, (entry, at) => readDeclaration(entry, `tables[${at}]`))
  const repeated = firstRepeat(declarations.map(({ name }) => printName(name)))
  if (repeated !== undefined) throw new TypeError(`tables has ${repeated} twice.`)
  return declarations.sort((a, b) => b.name.length - a.name.length)
}
