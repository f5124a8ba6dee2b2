import { RealDate } from '../clock'
import { SqlError } from './reader'

const ACCOUNT_KINDS = ['ROLE', 'USER', 'WAREHOUSE', 'DATABASE']
const RELATION_KINDS = ['TABLE', 'DYNAMIC TABLE', 'VIEW']
const OTHER_KINDS = ['ALERT', 'PIPE', 'STAGE', 'STREAM', 'TASK', 'SEQUENCE', 'FILE FORMAT', 'FUNCTION', 'PROCEDURE']
/** The kinds that are remembered. `DATABASE ROLE` comes first so that it is not read as a database. */
export const KINDS = ['DATABASE ROLE', ...ACCOUNT_KINDS, 'SCHEMA', ...RELATION_KINDS, ...OTHER_KINDS]
const SYSTEM_ROLES = ['ACCOUNTADMIN', 'SECURITYADMIN', 'USERADMIN', 'SYSADMIN', 'PUBLIC']

export interface Named {
  kind: string
  name: string[]
}

export interface SqlObject extends Named {
  createdAtMs: number
}

export interface Grant {
  privilege: string
  on: Named
  to: Named
}

/** As Snowflake prints a name: only the parts that need quotes have them. */
export function printName(name: string[]): string {
  return name.map((part) => (/^[A-Z_][A-Z0-9_$]*$/.test(part) ? part : `"${part.replaceAll('"', '""')}"`)).join('.')
}

export const isRelation = ({ kind }: Named) => RELATION_KINDS.includes(kind)

export function isSame(a: Named, b: Named): boolean {
  return (a.kind === b.kind || (isRelation(a) && isRelation(b))) && printName(a.name) === printName(b.name)
}

export function isInside(object: Named, { kind, name }: Named): boolean {
  if (kind !== 'DATABASE' && kind !== 'SCHEMA') return false
  return object.name.length > name.length && name.every((part, index) => object.name[index] === part)
}

function partCount(kind: string): number {
  if (ACCOUNT_KINDS.includes(kind)) return 1
  return kind === 'SCHEMA' || kind === 'DATABASE ROLE' ? 2 : 3
}

/** The names that statements have created, and the grants on them. No privilege is enforced. */
export class SqlObjects {
  objects: SqlObject[] = SYSTEM_ROLES.map((role) => ({ kind: 'ROLE', name: [role], createdAtMs: 0 }))
  grants: Grant[] = []

  /** Throws if the name is partial, or if its database or schema is missing. */
  find(wanted: Named): SqlObject | undefined {
    const { kind, name } = wanted
    if (name.length !== partCount(kind)) {
      throw new SqlError('090105', '22000', 'This session does not have a current database. Use a qualified name.')
    }
    if (name.length > 1) this.get({ kind: name.length === 2 ? 'DATABASE' : 'SCHEMA', name: name.slice(0, -1) })
    return this.objects.find((object) => isSame(object, wanted))
  }

  get(wanted: Named): SqlObject {
    const object = this.find(wanted)
    if (object) return object
    const label = `${wanted.kind[0]}${wanted.kind.slice(1).toLowerCase()} '${printName(wanted.name)}'`
    throw new SqlError('002003', '02000', `SQL compilation error:\n${label} does not exist or not authorized.`)
  }

  add(named: Named): void {
    // No two statements share a time, as none do on the service.
    const object = { ...named, createdAtMs: Math.max(RealDate.now(), (this.objects.at(-1)?.createdAtMs ?? 0) + 1) }
    this.objects.push(object)
    if (object.kind !== 'DATABASE') return
    const schema = (name: string) => ({ ...object, kind: 'SCHEMA', name: [...object.name, name] })
    this.objects.push(schema('INFORMATION_SCHEMA'), schema('PUBLIC'))
  }

  /** Takes with it everything inside, and every grant on or to any of that. */
  remove(dropped: Named): void {
    const stays = (object: Named) => !isSame(object, dropped) && !isInside(object, dropped)
    this.objects = this.objects.filter(stays)
    this.grants = this.grants.filter(({ on, to }) => stays(on) && stays(to))
  }

  grant(grant: Grant): void {
    this.revoke(grant)
    this.grants.push(grant)
  }

  revoke({ privilege, on, to }: Grant): void {
    const matches = (held: Grant) => held.privilege === privilege && isSame(held.on, on) && isSame(held.to, to)
    this.grants = this.grants.filter((held) => !matches(held))
  }
}
