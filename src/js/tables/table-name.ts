const IDENTIFIER = '"(?:[^"]|"")+"|[A-Za-z_][A-Za-z0-9_$]*'
const QUALIFIED_NAME = new RegExp(`^(?:(?:(${IDENTIFIER})\\.)?(${IDENTIFIER})\\.)?(${IDENTIFIER})$`)

/** The parts of `DB.SCHEMA.TABLE` as they are written, quotes included. The first two may be absent. */
export function splitTableName(text: string): { dbName?: string; schemaName?: string; tableName?: string } {
  const [, dbName, schemaName, tableName] = QUALIFIED_NAME.exec(text.trim()) ?? []
  return { dbName, schemaName, tableName }
}

export const TABLE_NAME_FORM =
  'TABLE or DB.SCHEMA.TABLE. A part that starts with a digit, or has more than letters, digits, _ and $, needs double quotes'
