// What CREATE and ALTER say about a table's columns. A statement that cannot be read succeeds, and leaves the table
// with none: columns that are out of date would reject good rows.
import type { Column } from '../tables/layout'
import type { Table } from '../tables/table'
import { checkNewColumn, checkNewType, checkNoNulls, checkOptionalColumn } from './column-changes'
import { readColumn } from './column-ddl'
import { compilationError } from './errors'
import { type Reader, SqlError } from './reader'
import { readType } from './type-ddl'

const CONSTRAINTS = ['CONSTRAINT', 'PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY', 'CHECK']
/** What `ADD`, `DROP` or `RENAME` may name other than a column. */
const TABLE_FEATURES = ['ROW ACCESS', 'ALL ROW ACCESS', 'SEARCH OPTIMIZATION', 'DATA METRIC', 'STORAGE LIFECYCLE']
const SYNTAX_ERROR = '001003'

type Columns = readonly Column[]

const readOwnName = (reader: Reader) => reader.name().join('.')

function columnNamed(columns: Columns, name: string): Column {
  const column = columns.find((column) => column.name === name)
  if (column) return column
  throw compilationError('000904', '42000', `invalid identifier '${name}'`)
}

/** Adds the columns of a list, and applies its primary key. */
function withItems(existing: Columns, items: Reader[], hasRows: boolean): Columns {
  const columns = [...existing]
  const keyNames: string[] = []
  for (const item of items) {
    if (CONSTRAINTS.some((word) => item.isNext(word))) {
      if (item.takeThrough('PRIMARY KEY') !== undefined) keyNames.push(...item.bracketed().split().map(readOwnName))
      continue
    }
    item.take('COLUMN')
    const ifMissing = item.take('IF NOT EXISTS')
    const column = readColumn(readOwnName(item), item)
    if (ifMissing) checkOptionalColumn(column)
    if (ifMissing && columns.some(({ name }) => name === column.name)) continue
    checkNewColumn(column, columns, hasRows)
    columns.push(column)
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

function withChange(table: Table, columns: Columns, item: Reader): Columns {
  item.take('COLUMN')
  const name = readOwnName(item)
  const change = readChange(item)
  const changed = columnNamed(columns, name)
  if (change.isNotNull) checkNoNulls(changed, table)
  if (change.type) checkNewType(changed, change.type, table)
  return columns.map((column) => (column === changed ? { ...column, ...change } : column))
}

function altered(table: Table, columns: Columns, reader: Reader): Columns | undefined {
  const action = reader.takeAny(['ADD', 'DROP', 'ALTER', 'MODIFY', 'RENAME'])
  if (!action || reader.takeAny(TABLE_FEATURES)) return columns
  if (action !== 'ADD' && reader.takeAny(CONSTRAINTS)) return columns
  if (action === 'RENAME') return undefined
  const saysColumn = reader.take('COLUMN')
  const mayBeMissing = reader.take('IF EXISTS')
  const items = (reader.isNext('(') ? reader.bracketed() : reader).split()
  if (action === 'ADD') return withItems(columns, items, table.rowCount > 0)
  if (action !== 'DROP') return items.reduce((changed, item) => withChange(table, changed, item), columns)
  const dropped = items.map(readOwnName)
  // Without the word COLUMN, the name may be that of a table feature which is not known here.
  if (saysColumn && !mayBeMissing) for (const name of dropped) columnNamed(columns, name)
  return columns.filter(({ name }) => !dropped.includes(name))
}

function unlessUnreadable(read: () => Columns | undefined): Columns | undefined {
  try {
    return read()
  } catch (error) {
    if (error instanceof SqlError && error.code === SYNTAX_ERROR) return undefined
    throw error
  }
}

/** Reads what follows the table's name in a `CREATE`. */
export function readColumns(reader: Reader): Columns | undefined {
  return unlessUnreadable(() => {
    if (reader.takeAny(['CLUSTER BY LINEAR', 'CLUSTER BY'])) reader.bracketed()
    return withItems([], reader.bracketed().split(), false)
  })
}

/** Reads what follows the table's name in an `ALTER`. */
export function alterColumns(table: Table, reader: Reader): void {
  const columns = table.layout?.columns
  if (columns) table.setColumns(unlessUnreadable(() => altered(table, columns, reader)))
}
