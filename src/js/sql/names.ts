import { createHash } from 'node:crypto'
import type { KitObject, ObjectKind } from './manifest'

const MAX_NAME_LENGTH = 255
const STREAMING_SCHEMA = 'STREAMING'
const MAX_STEM_LENGTH = 200

/** Database, schema and table, as Snowflake stores them. */
export type TableName = [database: string, schema: string, table: string]

export const defaultTableName = (table: string): TableName => ['SNOWFEED', STREAMING_SCHEMA, table]

/** Why no quoting can make this a name, to follow "the name". */
export function defectOfName(name: string): string | undefined {
  if (name === '') return 'is empty'
  if ([...name].length > MAX_NAME_LENGTH) return `is longer than ${MAX_NAME_LENGTH} characters`
  return /[\0\p{Surrogate}]/u.test(name) ? 'has a NUL character or broken Unicode' : undefined
}

/** Sign-in upper-cases the user, so derived names are plain. A digest keeps apart those that lost something. */
function plainStem(parts: string[]): string {
  const joined = parts.join('_')
  const plain = joined
    .toUpperCase()
    .replace(/[^A-Z0-9_]+/g, '_')
    .replace(/^(?=\d)/, '_')
    .slice(0, MAX_STEM_LENGTH)
  if (plain === joined) return plain
  return `${plain}_${createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 6).toUpperCase()}`
}

/** Every name derives from the table's, so that kits for several tables fit in one account and one database. */
export function kitNames([database, schema, table]: TableName) {
  const inDatabase = schema === STREAMING_SCHEMA ? [table] : [schema, table]
  const stem = plainStem(inDatabase)
  const accountStem = plainStem([database, ...inDatabase])
  const object = (kind: ObjectKind, ...name: string[]): KitObject => ({ kind, name })
  return {
    admin: `${accountStem}_ADMIN`,
    producer: `${accountStem}_PRODUCER`,
    analyst: `${accountStem}_ANALYST`,
    user: `${accountStem}_USER`,
    warehouse: object('WAREHOUSE', `${accountStem}_WH`),
    database: object('DATABASE', database),
    streamingSchema: object('SCHEMA', database, schema),
    schemas: [...new Set([schema, 'ANALYTICS', 'MONITORING'])].map((name) => object('SCHEMA', database, name)),
    table: object('TABLE', database, schema, table),
    stage: object('STAGE', database, schema, `${stem}_STAGE`),
    fileFormat: object('FILE FORMAT', database, schema, `${stem}_FORMAT`),
    filePipe: object('PIPE', database, schema, `${stem}_PIPE`),
    analytics: (kind: ObjectKind, suffix: string) => object(kind, database, 'ANALYTICS', `${stem}_${suffix}`),
    monitoring: (kind: ObjectKind, suffix: string) => object(kind, database, 'MONITORING', `${stem}_${suffix}`),
  }
}

export type KitNames = ReturnType<typeof kitNames>
