// Decides what may be dropped. A database or a schema takes its contents with it, and CREATE ... IF NOT EXISTS may
// have met an object that was already there, so being in the manifest is not enough. In doubt, the object stays.
import type { KitManifest, KitObject, ObjectKind } from '../../sql/manifest'
import { qualifiedName } from '../../sql/quote'
import { findObject } from '../show'
import { type Row, type SqlApi, SqlError } from '../sql-api'
import { grantsToRole, isSame, labelOf, type Named, parsePrintedName } from './inspect'

export interface Step {
  object: KitObject
  /** Why it is not dropped. */
  keptBecause?: string
  /** How many rows a table holds, if Snowflake says. */
  rows?: number
}

// Snowflake has no one statement that lists a schema. OBJECTS covers every sort of table and view.
const CONTENT_LISTS = `OBJECTS, ALERTS, PIPES, STAGES, STREAMS, TASKS, SEQUENCES, FILE FORMATS, USER FUNCTIONS,
  USER PROCEDURES, TAGS, SECRETS, NETWORK RULES, MASKING POLICIES, ROW ACCESS POLICIES, STREAMLITS, NOTEBOOKS, MODELS,
  SERVICES, CORTEX SEARCH SERVICES, IMAGE REPOSITORIES, GIT REPOSITORIES`.split(/,\s+/)
/** The account's edition cannot hold this kind of object. */
const UNSUPPORTED_FEATURE = '000002'

/** Roles first, because they date the kit. Then contents before what holds them. */
const DECISION_RANK: Partial<Record<ObjectKind, number>> = { ROLE: -1, SCHEMA: 1, DATABASE: 2 }

/** In seconds. NaN if Snowflake does not say, which no comparison accepts. */
const createdOn = (row: Row) => Number(row.created_on || Number.NaN)

const defaultPipeOf = ({ name }: KitObject) => ({ kind: 'PIPE', name: [...name.slice(0, 2), `${name[2]}-STREAMING`] })

function mention(labels: string[]): string {
  return labels.length > 1 ? `${labels[0]} and ${labels.length - 1} more` : labels.join('')
}

class Planner {
  readonly #api: SqlApi
  readonly #listed: Named[]
  /** What is known so far to be going. */
  readonly #dropped: Named[] = []
  /** The kit makes its roles first and drops them last, so whatever is older than they are was there before it. */
  #deployedOn = Number.POSITIVE_INFINITY

  constructor(api: SqlApi, objects: KitObject[]) {
    this.#api = api
    this.#listed = [...objects, ...objects.filter(({ kind }) => kind === 'TABLE').map(defaultPipeOf)]
  }

  async decide(object: KitObject): Promise<Step | undefined> {
    const row = await findObject(this.#api, object)
    if (!row) return undefined
    const keptBecause = await this.#reasonToKeep(object, row).catch((error: unknown) => {
      if (error instanceof SqlError) return `it could not be checked: ${error.message}`
      throw error
    })
    if (keptBecause) return { object, keptBecause }
    this.#dropped.push(object)
    if (object.kind === 'TABLE') this.#dropped.push(defaultPipeOf(object))
    if (object.kind === 'ROLE') this.#deployedOn = Math.min(this.#deployedOn, createdOn(row))
    return { object, rows: row.rows ? Number(row.rows) : undefined }
  }

  async #reasonToKeep(object: KitObject, row: Row): Promise<string | undefined> {
    if (object.kind === 'ROLE') return this.#stays('it has privileges on', await this.#outsideGrants(object))
    if (!Number.isFinite(this.#deployedOn)) return "without the kit's own roles, nothing shows that the kit made it"
    if (!(createdOn(row) >= this.#deployedOn)) return 'it was there before the kit was deployed'
    switch (object.kind) {
      case 'SCHEMA':
        return this.#stays('it holds', await this.#inSchema(object.name)) ?? (await this.#sharedWith(object))
      case 'DATABASE':
        return this.#stays('it holds', await this.#inDatabase(object.name)) ?? (await this.#sharedWith(object))
      case 'USER':
        return this.#stays('it has', await this.#roles(`SHOW GRANTS TO USER ${qualifiedName(object.name)}`, 'role'))
      case 'WAREHOUSE':
        return this.#stays('it is granted to', await this.#grantees(object))
      default:
        return undefined
    }
  }

  #stays(verb: string, related: Named[]): string | undefined {
    const staying = related.filter((other) => !this.#dropped.some((dropped) => isSame(dropped, other)))
    return staying.length > 0 ? `${verb} ${mention([...new Set(staying.map(labelOf))])}` : undefined
  }

  #isListed(other: Named): boolean {
    return this.#listed.some((object) => isSame(object, other))
  }

  async #inSchema(schema: string[]): Promise<Named[]> {
    const list = async (plural: string) => {
      const rows = await this.#api.run(`SHOW ${plural} IN SCHEMA ${qualifiedName(schema)}`).catch((error: unknown) => {
        if (error instanceof SqlError && error.code === UNSUPPORTED_FEATURE) return []
        throw error
      })
      const singular = plural
        .replace(/^USER /, '')
        .replace(/IES$/, 'YS')
        .slice(0, -1)
      return rows.map((row) => ({
        kind: (plural === 'OBJECTS' && row.kind) || singular,
        name: [...schema, row.name ?? ''],
      }))
    }
    return (await Promise.all(CONTENT_LISTS.map(list))).flat()
  }

  async #inDatabase(database: string[]): Promise<Named[]> {
    const contents: Named[] = []
    for (const kind of ['SCHEMA', 'DATABASE ROLE']) {
      for (const row of await this.#api.run(`SHOW ${kind}S IN DATABASE ${qualifiedName(database)}`)) {
        const found = { kind, name: [...database, row.name ?? ''] }
        // Every database is born with these two.
        if (kind === 'SCHEMA' && row.name === 'INFORMATION_SCHEMA') continue
        const isPublic = kind === 'SCHEMA' && row.name === 'PUBLIC' && !this.#isListed(found)
        contents.push(...(isPublic ? await this.#inSchema(found.name) : [found]))
      }
    }
    return contents
  }

  async #roles(statement: string, column: string): Promise<Named[]> {
    const rows = await this.#api.run(statement)
    const granted = rows.filter((row) => row.privilege !== 'OWNERSHIP' && row[column])
    return granted.map((row) => ({ kind: 'ROLE', name: parsePrintedName(row[column]) }))
  }

  #grantees(object: KitObject): Promise<Named[]> {
    return this.#roles(`SHOW GRANTS ON ${labelOf(object)}`, 'grantee_name')
  }

  /** Another role may keep objects there that this profile's role cannot see. */
  async #sharedWith(container: KitObject): Promise<string | undefined> {
    const others = (await this.#grantees(container)).filter((role) => !this.#isListed(role))
    return this.#stays('it is granted to', others)
  }

  async #outsideGrants({ name: [role = ''] }: KitObject): Promise<Named[]> {
    const isBuiltIn = ({ kind, name }: Named) => kind === 'ACCOUNT' || name[0] === 'SNOWFLAKE'
    return (await grantsToRole(this.#api, role)).filter((grant) => !isBuiltIn(grant) && !this.#isListed(grant))
  }
}

/** A step for each of the kit's objects that exists, in the reverse of the order of creation. */
export async function planTeardown(api: SqlApi, { objects }: KitManifest): Promise<Step[]> {
  const planner = new Planner(api, objects)
  const rank = ({ kind }: KitObject) => DECISION_RANK[kind] ?? 0
  const steps = new Map<KitObject, Step | undefined>()
  for (const object of [...objects].sort((a, b) => rank(a) - rank(b))) steps.set(object, await planner.decide(object))
  return [...objects].reverse().flatMap((object) => steps.get(object) ?? [])
}
