/** The name of the manifest, in the directory of the kit's SQL files. */
export const MANIFEST_FILE = 'kit.json'

export type ObjectKind =
  'ROLE' | 'USER' | 'WAREHOUSE' | 'DATABASE' | 'SCHEMA' | 'TABLE' | 'DYNAMIC TABLE' | 'VIEW' | 'ALERT'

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
