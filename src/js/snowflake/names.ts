import { failure } from '../errors'
import type { Target } from '../native/messages'
import { readName } from '../tuning'

const IDENTIFIER = '"(?:[^"]|"")+"|[A-Za-z_][A-Za-z0-9_$]*'
const QUALIFIED_NAME = new RegExp(`^(?:(?:(${IDENTIFIER})\\.)?(${IDENTIFIER})\\.)?(${IDENTIFIER})$`)

/** The parts of `DB.SCHEMA.TABLE` as they are written, quotes included. The first two may be absent. */
export function splitTableName(text: string): { dbName?: string; schemaName?: string; tableName?: string } {
  const [, dbName, schemaName, tableName] = QUALIFIED_NAME.exec(text.trim()) ?? []
  return { dbName, schemaName, tableName }
}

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
  if (tableName === undefined) {
    const quoting = 'A part that starts with a digit, or has more than letters, digits, _ and $, needs double quotes'
    throw failure('InvalidArgument', `table must be TABLE or DB.SCHEMA.TABLE. ${quoting}.`)
  }
  if (dbName === null || schemaName === null) {
    const missing = [dbName === null && 'dbName', schemaName === null && 'schemaName'].filter(Boolean).join(' and ')
    throw failure('InvalidArgument', `Write the table as DB.SCHEMA.TABLE, or give connect() ${missing}.`)
  }
  if (pipeName == null) return targetOfTable(dbName, schemaName, tableName)
  return { dbName, schemaName, pipeName: readName('pipeName', pipeName, 'InvalidArgument'), tableName: null }
}

export const labelOf = ({ dbName, schemaName, tableName, pipeName }: Target): string =>
  `${dbName}.${schemaName}.${tableName ?? pipeName}`
