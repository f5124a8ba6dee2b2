// What CREATE and ALTER say about a table. A statement that cannot be read succeeds, and leaves the table with no
// columns: columns that are out of date would reject good rows.
import type { ObjectName } from '../identifiers'
import type { Column } from '../tables/layout'
import type { Table } from '../tables/table'
import { readColumn } from './column-ddl'
import { Reader, SqlError } from './reader'
import { readType } from './type-ddl'

const CONSTRAINTS = ['CONSTRAINT', 'PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY', 'CHECK']
/** What `ADD`, `DROP` or `RENAME` may name other than a column. */
const TABLE_FEATURES = [
  ...['ROW ACCESS', 'ALL ROW ACCESS', 'SEARCH OPTIMIZATION', 'CLUSTERING KEY', 'DATA METRIC', 'STORAGE LIFECYCLE'],
  'TO',
]

type Columns = readonly Column[]

const readOwnName = (reader: Reader) => reader.name().join('.')

/** Adds the columns of a list, and applies its primary key. */
function withItems(existing: Columns, items: Reader[]): Columns {
  const columns = [...existing]
  const keyNames: string[] = []
  for (const item of items) {
    if (CONSTRAINTS.some((word) => item.isNext(word))) {
      if (item.takeThrough('PRIMARY KEY') !== undefined) keyNames.push(...item.bracketed().split().map(readOwnName))
      continue
    }
    item.take('COLUMN')
    item.take('IF NOT EXISTS')
    const column = readColumn(readOwnName(item), item)
    if (!columns.some(({ name }) => name === column.name)) columns.push(column)
  }
  return columns.map((column) =>
    keyNames.includes(column.name) ? { ...column, isPrimaryKey: true, isNotNull: true } : column,
  )
}

function readChange(reader: Reader): Partial<Column> {
  if (reader.takeAny(['SET NOT NULL', 'NOT NULL'])) return { isNotNull: true }
  if (reader.take('DROP NOT NULL')) return { isNotNull: false }
  if (reader.take('DROP DEFAULT')) return { byDefault: undefined }
  if (reader.take('SET DEFAULT')) return { byDefault: { text: reader.rest() } }
  if (!reader.take('SET DATA TYPE') && reader.takeAny(['COMMENT', 'SET', 'UNSET'])) return {}
  reader.take('TYPE')
  return { type: readType(reader) }
}

function withChange(columns: Columns, item: Reader): Columns {
  item.take('COLUMN')
  const name = readOwnName(item)
  const change = readChange(item)
  return columns.map((column) => (column.name === name ? { ...column, ...change } : column))
}

function altered(columns: Columns, reader: Reader): Columns | undefined {
  const action = reader.takeAny(['ADD', 'DROP', 'ALTER', 'MODIFY', 'RENAME', 'SWAP'])
  if (!action || reader.takeAny(TABLE_FEATURES)) return columns
  if (action !== 'ADD' && reader.takeAny(CONSTRAINTS)) return columns
  if (action === 'RENAME' || action === 'SWAP') return undefined
  reader.take('COLUMN')
  reader.take('IF EXISTS')
  const items = (reader.isNext('(') ? reader.bracketed() : reader).split()
  if (action === 'ADD') return withItems(columns, items)
  if (action !== 'DROP') return items.reduce(withChange, columns)
  const dropped = items.map(readOwnName)
  return columns.filter(({ name }) => !dropped.includes(name))
}

function unlessUnreadable(read: () => Columns | undefined): Columns | undefined {
  try {
    return read()
  } catch (error) {
    if (error instanceof SqlError) return undefined
    throw error
  }
}

const says = (text: string, phrase: string) => new Reader(text).takeThrough(phrase) !== undefined

function setProperties(table: Table, text: string): void {
  const properties = {
    ERROR_LOGGING: (isOn: boolean) => table.setErrorLogging(isOn),
    ENABLE_SCHEMA_EVOLUTION: (isOn: boolean) => table.setSchemaEvolution(isOn),
  }
  for (const [name, set] of Object.entries(properties)) if (says(text, name)) set(says(text, `${name} = TRUE`))
}

/** `text` is what follows the table's name in a `CREATE`. */
export function setDefinition(table: Table, text: string): void {
  const reader = new Reader(text)
  setProperties(table, text)
  const readColumns = () => {
    if (reader.takeAny(['CLUSTER BY LINEAR', 'CLUSTER BY'])) reader.bracketed()
    return withItems([], reader.bracketed().split())
  }
  table.setColumns(says(text, 'AS') ? undefined : unlessUnreadable(readColumns))
}

/** `text` is what follows the table's name in an `ALTER`. */
export function alterTable(table: Table, text: string): void {
  const reader = new Reader(text)
  const columns = table.layout?.columns
  if (reader.takeAny(['SET', 'UNSET'])) setProperties(table, text)
  else if (columns) table.setColumns(unlessUnreadable(() => altered(columns, reader)))
}

/** The `COPY INTO` of a pipe. */
export interface Copy {
  tableName: ObjectName
  matchesByName: boolean
}

/** `text` is what follows the pipe's name in a `CREATE`. A table's name may leave out the pipe's database and schema. */
export function readCopy(pipeName: string[], text: string): Copy | undefined {
  const reader = new Reader(text)
  if (reader.takeThrough('COPY INTO') === undefined || !reader.isAtName) return undefined
  const [name = '', schema = pipeName[1] ?? '', database = pipeName[0] ?? ''] = reader.name().reverse()
  const matchesByName = says(text, 'MATCH_BY_COLUMN_NAME') && !says(text, 'MATCH_BY_COLUMN_NAME = NONE')
  return { tableName: { database, schema, name }, matchesByName }
}
