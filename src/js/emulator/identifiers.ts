import type { Call } from './call'
import { badRequest } from './reply'

/** A table or a pipe, with each part as the catalog stores it. */
export interface ObjectName {
  database: string
  schema: string
  name: string
}

/** The part of a route's path that names a schema. */
export const SCHEMA_PATH = 'databases/(?<database>[^/]+)/schemas/(?<schema>[^/]+)'

const QUOTED = /^"((?:[^"]|"")+)"$/
const DOTTED_PART = /(?:"[^"]*")+|[^."]+/g

/** The name inside double quotes, or undefined if they do not enclose it. */
export const unquoteName = (identifier: string) => QUOTED.exec(identifier)?.[1]?.replaceAll('""', '"')

/** Unquoted names fold to upper case and quoted names are exact. Gives undefined if the quotes are misplaced. */
function resolve(identifier: string, fold = (unquoted: string) => unquoted.toUpperCase()): string | undefined {
  return identifier.includes('"') ? unquoteName(identifier) : fold(identifier)
}

/** As Snowflake prints a name: only the parts that need quotes have them. */
export function printName(name: string[]): string {
  return name.map((part) => (/^[A-Z_][A-Z0-9_$]*$/.test(part) ? part : `"${part.replaceAll('"', '""')}"`)).join('.')
}

export const partsOf = ({ database, schema, name }: ObjectName) => [database, schema, name]

export const printObjectName = (object: ObjectName) => printName(partsOf(object))

export function decodeSegment(segment: string | undefined): string {
  try {
    return decodeURIComponent(segment ?? '')
  } catch {
    throw badRequest('The path is not valid percent-encoded UTF-8.')
  }
}

function resolveSegment(segment: string | undefined): string {
  const identifier = decodeSegment(segment)
  const name = resolve(identifier)
  if (!name) throw badRequest(`${identifier} is not a SQL identifier. Quotes must enclose the whole name.`)
  return name
}

/** Resolves the groups `database`, `schema` and `name` of a route's path. */
export function objectInPath({ params }: Call): ObjectName {
  return {
    database: resolveSegment(params.database),
    schema: resolveSegment(params.schema),
    name: resolveSegment(params.name),
  }
}

/** The parts of a dotted name, or undefined if it is malformed. */
export function splitName(dottedName: string, fold?: (unquoted: string) => string): string[] | undefined {
  const identifiers = String(dottedName).match(DOTTED_PART) ?? []
  const parts = identifiers.flatMap((identifier) => resolve(identifier, fold) ?? [])
  return parts.length === identifiers.length && identifiers.join('.') === dottedName ? parts : undefined
}

/** Turns `TABLE`, `SCHEMA.TABLE` or `DB.SCHEMA.TABLE` into a test in which a missing part matches anything. */
export function nameMatcher(dottedName: string): (object: ObjectName) => boolean {
  if (typeof dottedName !== 'string') throw new TypeError("Give a table's name as a string, such as Orders.name.")
  const parts = splitName(dottedName)?.reverse() ?? []
  if (parts.length === 0 || parts.length > 3) {
    throw new TypeError(`${dottedName} is not a table name. Use TABLE or DB.SCHEMA.TABLE.`)
  }
  const [name, schema, database] = parts
  return (object) =>
    object.name === name &&
    (schema === undefined || object.schema === schema) &&
    (database === undefined || object.database === database)
}
