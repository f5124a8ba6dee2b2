// What a query can read: a table with columns, or an error table.
import { printName } from '../identifiers'
import type { Family } from '../tables/column-type'
import type { LoggedError, Table } from '../tables/table'
import { instantCell } from '../tables/time-types'
import type { Catalog } from './catalog'
import { type Reader, SqlError } from './reader'
import type { Cell } from './result'

export interface Relation {
  columns: { name: string; family: Family }[]
  /** Throws a `SqlError` if the relation does not exist. */
  rows(): Cell[][]
}

const ERROR_COLUMNS: Relation['columns'] = [
  { name: 'TIMESTAMP', family: 'timestamp' },
  { name: 'QUERY_ID', family: 'text' },
  { name: 'ERROR_CODE', family: 'number' },
  { name: 'ERROR_METADATA', family: 'json' },
  { name: 'ERROR_DATA', family: 'json' },
]

function errorRow({ rejection, origin, atMs }: LoggedError): Cell[] {
  const metadata = {
    error_code: rejection.code,
    error_message: rejection.reason,
    error_source: rejection.column,
    sql_state: rejection.sqlState,
    service: origin.service,
    details: {
      ...origin.details,
      error_data_content_type: rejection.isInvalidJson ? 'json-invalid' : 'json',
      error_data_truncated: false,
    },
  }
  return [
    instantCell(atMs),
    null,
    String(rejection.code),
    JSON.stringify(metadata),
    JSON.stringify({ $1: rejection.json }),
  ]
}

function errorTable(name: string[], catalog: Catalog): Relation {
  return {
    columns: ERROR_COLUMNS,
    rows() {
      const errors = catalog.get({ kind: 'TABLE', name }).table?.errors
      if (errors) return errors.map(errorRow)
      throw new SqlError('002003', '02000', `SQL compilation error:\nError logging is off for '${printName(name)}'.`)
    },
  }
}

function baseTable(table: Table): Relation | undefined {
  const { layout, stored } = table
  if (!layout || stored.some((rows) => !rows.layout)) return undefined
  return {
    columns: layout.columns.map(({ name, type }) => ({ name, family: type.family })),
    rows: () => table.cellsOf(layout.columns),
  }
}

/** Reads what follows `FROM`. Gives undefined for anything whose rows are not known. */
export function readRelation(reader: Reader, catalog: Catalog): Relation | undefined {
  if (reader.take('ERROR_TABLE')) {
    const name = reader.bracketed().name()
    return name.length === 3 ? errorTable(name, catalog) : undefined
  }
  const table = catalog.lookUp({ kind: 'TABLE', name: reader.name() })?.table
  return table && baseTable(table)
}
