// The changes to a table's columns that Snowflake refuses.
import type { ColumnType } from '../tables/column-type'
import type { Column } from '../tables/layout'
import type { Table } from '../tables/table'
import { compilationError } from './errors'

export function checkNewColumn(column: Column, others: readonly Column[], hasRows: boolean): void {
  if (others.some(({ name }) => name === column.name)) {
    throw compilationError('001430', '42601', `column '${column.name}' already exists`)
  }
  if (hasRows && column.isNotNull && !column.byDefault) {
    const problem = `Non-nullable column '${column.name}' cannot be added to non-empty table`
    throw compilationError('002200', '22023', `${problem} unless it has a non-null default value.`)
  }
}

/** Checks a column that is added with `IF NOT EXISTS`. */
export function checkOptionalColumn({ name, byDefault, isPrimaryKey }: Column): void {
  if (!byDefault && !isPrimaryKey) return
  throw compilationError('000002', '0A000', `IF NOT EXISTS cannot add the column '${name}' with a default or a key.`)
}

/** Checks a column that is to become NOT NULL. */
export function checkNoNulls(column: Column, table: Table): void {
  // The emulator computes only constant defaults, so it has a null where Snowflake would have any other.
  const isComputed = column.expression !== undefined || (column.byDefault && column.byDefault.json === undefined)
  if (isComputed || table.cellsOf([column]).every(([cell]) => cell !== null)) return
  throw compilationError('002200', '22023', `column '${column.name}' contains null values, so it cannot be NOT NULL.`)
}

const sizesOf = ({ name }: ColumnType) => name.match(/\d+/g)?.map(Number) ?? []

/** Whether a stored number has more digits than this. Its cell has every decimal of the scale. */
function overflows(table: Table, column: Column, precision: number): boolean {
  const digitsOf = (cell?: string | null) => cell?.replace(/\D/g, '').replace(/^0+/, '') ?? ''
  return table.cellsOf([column]).some(([cell]) => digitsOf(cell).length > precision)
}

/** Text may only grow, and a number may take any precision that holds its values. */
export function checkNewType(column: Column, next: ColumnType, table: Table): void {
  const { name, type } = column
  if (next.name === type.name) return
  const cannotChange = (code: string, reason = '') =>
    compilationError(code, '22000', `cannot change column ${name} from type ${type.name} to ${next.name}${reason}`)
  if (next.family !== type.family || (type.family !== 'text' && type.family !== 'number')) throw cannotChange('002108')
  const [size = 0, scale] = sizesOf(type)
  const [nextSize = 0, nextScale] = sizesOf(next)
  if (nextScale !== scale) throw cannotChange('040052', ' because changing the scale of a number is not supported.')
  if (nextSize > size) return
  if (type.family === 'text')
    throw cannotChange('040050', ' because reducing the byte-length of varchar is not supported.')
  if (overflows(table, column, nextSize)) throw cannotChange('040053', ' because some existing values would not fit.')
}
