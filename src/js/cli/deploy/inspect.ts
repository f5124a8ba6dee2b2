// What the account holds, from SHOW statements, which need no warehouse.
import { identifier, qualifiedName } from '../../sql/quote'
import { showIfFound } from '../show'
import type { Row, SqlApi } from '../sql-api'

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
