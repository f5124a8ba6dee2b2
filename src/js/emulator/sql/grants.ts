import { ACCOUNT } from '../credentials'
import { printName } from '../identifiers'
import { type Catalog, type Grant, isSame, type ObjectRef } from './catalog'
import { printKind, readKind } from './kinds'
import type { Reader } from './reader'
import type { Result } from './result'

function readGranted(reader: Reader, catalog: Catalog): { privileges: string[]; on?: ObjectRef } {
  const roleKind = reader.takeAny(['DATABASE ROLE', 'ROLE'])
  const privileges = roleKind ? ['USAGE'] : (reader.takeThrough('ON') ?? reader.fail()).split(' , ')
  if (reader.take('ACCOUNT')) return { privileges, on: { kind: 'ACCOUNT', name: [ACCOUNT] } }
  const kind = roleKind ?? readKind(reader)
  if (!kind) return { privileges }
  const on = { kind, name: reader.name() }
  // Every account has the database SNOWFLAKE, with its own roles.
  return { privileges, on: on.name[0] === 'SNOWFLAKE' ? on : catalog.get(on) }
}

/** Runs the rest of a `GRANT` or a `REVOKE`. */
export function changeGrants(reader: Reader, catalog: Catalog, change: 'grant' | 'revoke'): void {
  const { privileges, on } = readGranted(reader, catalog)
  if (reader.takeThrough(change === 'grant' ? 'TO' : 'FROM') === undefined) reader.fail()
  const to = catalog.get({ kind: reader.takeAny(['DATABASE ROLE', 'ROLE', 'USER']) ?? 'ROLE', name: reader.name() })
  if (on) for (const privilege of privileges) catalog[change]({ privilege, on, to })
}

/** Answers the rest of a `SHOW GRANTS`. */
export function showGrants(reader: Reader, catalog: Catalog): Result {
  const side = reader.takeAny(['TO', 'ON', 'OF']) ?? reader.fail()
  const subject = catalog.get({ kind: readKind(reader) ?? reader.fail(), name: reader.name() })
  reader.end()
  const matches = ({ on, to }: Grant) => isSame(side === 'TO' ? to : on, subject)
  const grants = catalog.grants.filter(matches)
  if (side === 'OF' || (side === 'TO' && subject.kind === 'USER')) {
    const rows = grants.map(({ on, to }) => [printName(on.name), to.kind, printName(to.name)])
    return { columns: ['role', 'granted_to', 'grantee_name'], rows }
  }
  return {
    columns: ['privilege', 'granted_on', 'name', 'granted_to', 'grantee_name'],
    rows: grants.map(({ privilege, on, to }) => {
      return [privilege, printKind(on.kind), printName(on.name), to.kind, printName(to.name)]
    }),
  }
}
