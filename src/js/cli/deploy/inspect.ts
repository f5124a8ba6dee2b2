// What the account holds, from SHOW statements, which need no warehouse.
import type { KitObject } from '../../sql/manifest'
import { identifier, literal, qualifiedName } from '../../sql/quote'
import { type Row, type SqlApi, SqlError } from './sql-api'

export interface Named {
  kind: string
  name: string[]
}

export interface HeldGrant extends Named {
  privilege: string
}

export const labelOf = ({ kind, name }: Named) => `${kind} ${qualifiedName(name)}`

/** Some SHOW statements call a dynamic table a table. They share one namespace, so nothing is confused. */
export function isSame(a: Named, b: Named): boolean {
  const key = ({ kind, name }: Named) => JSON.stringify([kind.replace('DYNAMIC ', ''), name])
  return key(a) === key(b)
}

/** No rows if what the statement is about does not exist. */
async function showIfFound(api: SqlApi, statement: string): Promise<Row[]> {
  try {
    return await api.run(statement)
  } catch (error) {
    if (error instanceof SqlError && error.isNotFound) return []
    throw error
  }
}

export async function findObject(api: SqlApi, { kind, name }: KitObject): Promise<Row | undefined> {
  const [own = '', parent] = [name.at(-1), name.slice(0, -1)]
  const scope = parent.length === 0 ? '' : ` IN ${parent.length === 1 ? 'DATABASE' : 'SCHEMA'} ${qualifiedName(parent)}`
  // LIKE only narrows the list: it ignores case and has wildcards. So its escape character becomes a wildcard too.
  const rows = await showIfFound(api, `SHOW ${kind}S LIKE ${literal(own.replaceAll('\\', '_'))}${scope}`)
  return rows.find((row) => row.name === own)
}

/** SHOW GRANTS prints a name with dots, and with quotes around the parts that need them. */
export function parsePrintedName(printed: Row[string]): string[] {
  const parts = printed?.match(/"(?:[^"]|"")*"|[^.]+/g) ?? []
  return parts.map((part) => (/^".*"$/s.test(part) ? part.slice(1, -1).replaceAll('""', '"') : part))
}

export async function grantsToRole(api: SqlApi, role: string): Promise<HeldGrant[]> {
  const rows = await showIfFound(api, `SHOW GRANTS TO ROLE ${identifier(role)}`)
  return rows.map((row) => ({
    privilege: row.privilege ?? '',
    kind: row.granted_on?.replaceAll('_', ' ') ?? '',
    name: parsePrintedName(row.name),
  }))
}
