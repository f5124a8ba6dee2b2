import type { Column } from '../tables/layout'
import type { SqlObjects } from './objects'
import type { Reader } from './reader'
import { type Cell, type Result, yesOrNo } from './result'

const PROPERTIES: Record<string, (column: Column) => Cell> = {
  name: ({ name }) => name,
  type: ({ type, collation }) => (collation ? `${type.name} COLLATE '${collation.replaceAll("'", "''")}'` : type.name),
  kind: ({ expression }) => (expression ? 'VIRTUAL' : 'COLUMN'),
  'null?': ({ isNotNull }) => yesOrNo(!isNotNull),
  default: ({ byDefault }) => byDefault?.text ?? null,
  'primary key': ({ isPrimaryKey }) => yesOrNo(isPrimaryKey),
  expression: ({ expression }) => expression ?? null,
}

/** Answers the rest of a `DESCRIBE TABLE`. */
export function describeTable(reader: Reader, catalog: SqlObjects): Result {
  const { table } = catalog.get({ kind: 'TABLE', name: reader.name() })
  reader.take('TYPE = COLUMNS')
  reader.end()
  const rows = table?.layout?.columns.map((column) => Object.values(PROPERTIES).map((cellOf) => cellOf(column)))
  return { columns: Object.keys(PROPERTIES), rows: rows ?? [] }
}
