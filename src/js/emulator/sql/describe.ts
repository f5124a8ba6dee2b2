import { fingerprintOf } from '../credentials'
import type { Column } from '../tables/layout'
import type { Catalog } from './catalog'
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
export function describeTable(reader: Reader, catalog: Catalog): Result {
  const { table } = catalog.get({ kind: 'TABLE', name: reader.name() })
  reader.take('TYPE = COLUMNS')
  reader.end()
  const rows = table?.layout?.columns.map((column) => Object.values(PROPERTIES).map((cellOf) => cellOf(column)))
  return { columns: Object.keys(PROPERTIES), rows: rows ?? [] }
}

/** Answers the rest of a `DESCRIBE USER`. Where there is no value, Snowflake gives the word `null`. */
export function describeUser(reader: Reader, catalog: Catalog): Result {
  const { name, properties } = catalog.get({ kind: 'USER', name: reader.name() })
  reader.end()
  const own = (property: string, description: string) => [property, properties.get(property), description]
  const key = (property: string, description: string) => {
    const base64 = properties.get(property)
    const fingerprint = base64 && fingerprintOf(Buffer.from(base64, 'base64'))
    return [own(property, description), [`${property}_FP`, fingerprint, 'Fingerprint of that key']]
  }
  const rows = [
    ['NAME', name[0], 'Name'],
    own('COMMENT', 'Comment about the user'),
    own('TYPE', 'Type of the user'),
    own('DEFAULT_WAREHOUSE', 'Default warehouse of the user'),
    own('DEFAULT_ROLE', 'Default role of the user'),
    ...key('RSA_PUBLIC_KEY', 'RSA public key of the user'),
    ...key('RSA_PUBLIC_KEY_2', 'Second RSA public key of the user'),
  ]
  return {
    columns: ['property', 'value', 'default', 'description'],
    rows: rows.map(([property, value, description]) =>
      [property, value, undefined, description].map((cell) => cell ?? 'null'),
    ),
  }
}
