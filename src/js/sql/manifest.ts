/** The name of the manifest, in the directory of the kit's SQL files. */
export const MANIFEST_FILE = 'kit.json'

/** Each kind of object, with the number of parts in its full name. */
export const NAME_PARTS = {
  ROLE: 1,
  USER: 1,
  WAREHOUSE: 1,
  DATABASE: 1,
  SCHEMA: 2,
  TABLE: 3,
  'DYNAMIC TABLE': 3,
  VIEW: 3,
  ALERT: 3,
  STAGE: 3,
  'FILE FORMAT': 3,
  PIPE: 3,
}

export type ObjectKind = keyof typeof NAME_PARTS

export interface KitObject {
  kind: ObjectKind
  /** The parts of the name as Snowflake stores them: no quotes, and the case as it is. */
  name: string[]
}

/** A privilege on an object, held by a role. */
export interface KitGrant extends KitObject {
  privilege: string
  role: string
}

/** What the kit's SQL makes, so that it can be checked and dropped without parsing that SQL. */
export interface KitManifest {
  version: 1
  /** DB.SCHEMA.TABLE, as SQL. */
  table: string
  /** The column that rows are deduplicated by, as Snowflake stores its name. */
  key: string | null
  /** A row that can be sent at any time: the kit's analytics leave it out. */
  probeRow: Record<string, unknown>
  /** In the order of creation. */
  objects: KitObject[]
  grants: KitGrant[]
}
