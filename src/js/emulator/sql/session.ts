import { ROLE } from '../credentials'
import type { Catalog } from './catalog'
import { yesOrNo } from './result'
import type { Columns } from './show-columns'

/** The roles that each system role holds in every account. The emulator's own role can do anything. */
const BUILT_IN_ROLES = new Map([
  [ROLE, ['ACCOUNTADMIN']],
  ['ACCOUNTADMIN', ['SECURITYADMIN', 'SYSADMIN']],
  ['SECURITYADMIN', ['USERADMIN']],
])

function rolesUnder(role: string, catalog: Catalog): Set<string> {
  const roles = new Set([role, 'PUBLIC'])
  // The loop also visits the roles that it adds.
  for (const holder of roles) {
    const granted = catalog.grants.filter(
      ({ privilege, on, to }) =>
        privilege === 'USAGE' && on.kind === 'ROLE' && to.kind === 'ROLE' && to.name[0] === holder,
    )
    for (const held of [...(BUILT_IN_ROLES.get(holder) ?? []), ...granted.flatMap(({ on }) => on.name)]) roles.add(held)
  }
  return roles
}

/** The columns of SHOW ROLES that depend on the session's role. */
export function sessionColumns(role: string, catalog: Catalog): Columns {
  const held = rolesUnder(role, catalog)
  return {
    is_current: ({ name }) => yesOrNo(name[0] === role),
    is_inherited: ({ name: [own = ''] }) => yesOrNo(own !== role && held.has(own)),
  }
}
