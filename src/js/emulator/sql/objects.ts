import { RealDate } from '../clock'
import { printName } from '../identifiers'
import type { Table } from '../tables/table'
import type { Declaration } from './declarations'
import { SqlError } from './reader'
import type { Copy } from './table-ddl'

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
  /** Of a TABLE. */
  table?: Table
  /** Of a PIPE. */
  copy?: Copy
}

export interface Grant {
  privilege: string
  on: Named
  to: Named
}

export const isRelation = ({ kind }: Named) => RELATION_KINDS.includes(kind)

export function isSame(a: Named, b: Named): boolean {
  const isSameKind = a.kind === b.kind || (isRelation(a) && isRelation(b))
  return isSameKind && a.name.length === b.name.length && a.name.every((part, index) => b.name[index] === part)
}

export function isInside(object: Named, { kind, name }: Named): boolean {
  if (kind !== 'DATABASE' && kind !== 'SCHEMA') return false
  return object.name.length > name.length && name.every((part, index) => object.name[index] === part)
}

function partCount(kind: string): number {
  if (ACCOUNT_KINDS.includes(kind)) return 1
  return kind === 'SCHEMA' || kind === 'DATABASE ROLE' ? 2 : 3
}

/** Whether the declaration stands for a table with this name, or for one inside this database or schema. */
function covers({ name }: Declaration, parts: string[]): boolean {
  return parts.every((part, index) => (name[index + name.length - 3] ?? part) === part)
}

/** The names that were declared or that statements have created, and the grants on them. No privilege is enforced. */
export class SqlObjects {
  objects: SqlObject[] = SYSTEM_ROLES.map((role) => ({ kind: 'ROLE', name: [role], createdAtMs: 0 }))
  grants: Grant[] = []
  readonly #declarations: Declaration[]
  /** The tables that have come from a declaration. One that is then dropped stays dropped. */
  readonly #declaredNames = new Set<string>()

  constructor(declarations: Declaration[]) {
    this.#declarations = declarations
    for (const { name } of declarations) this.#declare(name)
  }

  /** A declaration with a partial name makes its table, database and schema when the table is first asked for. */
  lookUp(wanted: Named): SqlObject | undefined {
    if (wanted.kind === 'TABLE') this.#declare(wanted.name)
    return this.objects.find((object) => isSame(object, wanted))
  }

  /** Makes the tables that declarations with partial names put in this schema. */
  declareIn(schema: string[]): void {
    for (const { name } of this.#declarations) this.#declare([...schema, ...name.slice(-1)])
  }

  /** Whether this database or schema exists, or would hold a declared table. */
  hasContainer(name: string[]): boolean {
    const isDeclared = this.#declarations.some((declared) => declared.name.length < 3 && covers(declared, name))
    return isDeclared || this.lookUp({ kind: name.length === 1 ? 'DATABASE' : 'SCHEMA', name }) !== undefined
  }

  /** Throws if the name is partial, or if its database or schema is missing. */
  find(wanted: Named): SqlObject | undefined {
    const { kind, name } = wanted
    if (name.length !== partCount(kind)) {
      throw new SqlError('090105', '22000', 'This session does not have a current database. Use a qualified name.')
    }
    const object = this.lookUp(wanted)
    if (name.length > 1) this.get({ kind: name.length === 2 ? 'DATABASE' : 'SCHEMA', name: name.slice(0, -1) })
    return object
  }

  get(wanted: Named): SqlObject {
    const object = this.find(wanted)
    if (object) return object
    const label = `${wanted.kind[0]}${wanted.kind.slice(1).toLowerCase()} '${printName(wanted.name)}'`
    throw new SqlError('002003', '02000', `SQL compilation error:\n${label} does not exist or not authorized.`)
  }

  add(named: Omit<SqlObject, 'createdAtMs'>): void {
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

  #declare(name: string[]): void {
    const declaration = name.length === 3 && this.#declarations.find((declared) => covers(declared, name))
    if (!declaration || this.#declaredNames.has(printName(name))) return
    this.#declaredNames.add(printName(name))
    for (const object of [
      { kind: 'DATABASE', name: name.slice(0, 1) },
      { kind: 'SCHEMA', name: name.slice(0, 2) },
      { kind: 'TABLE', name, table: declaration.create() },
    ]) {
      if (!this.lookUp(object)) this.add(object)
    }
  }
}
