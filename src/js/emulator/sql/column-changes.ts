// The changes to a table's columns that Snowflake refuses.
import type { ColumnType } from '../tables/column-type'
import type { Column } from '../tables/layout'
import { fieldsOf } from '../tables/stored-rows'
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

const sizesOf = ({ name }: ColumnType) => name.match(/\d+/g)?.map(Number) ?? []

/** Whether a stored number has more digits than this. Its cell has every decimal of the scale. */
function overflows(table: Table, columnName: string, precision: number): boolean {
  const fields = table.stored.flatMap((rows) => fieldsOf(rows) ?? []).flat()
  const digitsOf = (cell: string | null) => cell?.replace(/\D/g, '').replace(/^0+/, '') ?? ''
  return fields.some(({ column, cell }) => column?.name === columnName && digitsOf(cell).length > precision)
}

/** Text may only grow, and a number may take any precision that holds its values. */
export function checkNewType({ name, type }: Column, next: ColumnType, table: Table): void {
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
  if (overflows(table, name, nextSize)) throw cannotChange('040053', ' because some existing values would not fit.')
}
