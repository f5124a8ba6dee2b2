import { failure } from '../errors'
import type { Target } from '../native/messages'
import { splitTableName, TABLE_NAME_FORM } from '../tables/table-name'
import { readName } from '../tuning'

export function targetOfTable(dbName: string, schemaName: string, tableName: string): Target {
  const pipeName = /^".*"$/s.test(tableName) ? `${tableName.slice(0, -1)}-STREAMING"` : `${tableName}-STREAMING`
  return { dbName, schemaName, pipeName, tableName }
}

export function readTarget(
  table: unknown,
  pipeName: unknown,
  defaults: { dbName: string | null; schemaName: string | null },
): Target {
  const parts = splitTableName(readName('table', table, 'InvalidArgument'))
  const { dbName = defaults.dbName, schemaName = defaults.schemaName, tableName } = parts
  if (tableName === undefined) throw failure('InvalidArgument', `table must be ${TABLE_NAME_FORM}.`)
  if (dbName === null || schemaName === null) {
    const missing = [dbName === null && 'dbName', schemaName === null && 'schemaName'].filter(Boolean).join(' and ')
    throw failure('InvalidArgument', `Write the table as DB.SCHEMA.TABLE, or give connect() ${missing}.`)
  }
  if (pipeName == null) return targetOfTable(dbName, schemaName, tableName)
  return { dbName, schemaName, pipeName: readName('pipeName', pipeName, 'InvalidArgument'), tableName: null }
}

export const labelOf = ({ dbName, schemaName, tableName, pipeName }: Target): string =>
  `${dbName}.${schemaName}.${tableName ?? pipeName}`
