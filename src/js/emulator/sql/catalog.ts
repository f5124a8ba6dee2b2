import { RealDate } from '../clock'
import { printName } from '../identifiers'
import { Table } from '../tables/table'
import type { Declaration } from './declarations'
import { compilationError } from './errors'
import { namespaceOf, partCount } from './kinds'
import type { Copy } from './pipe-ddl'
import { isOn, type Properties } from './properties'
import { SqlError } from './reader'

const SYSTEM_ROLES = ['ACCOUNTADMIN', 'SECURITYADMIN', 'USERADMIN', 'SYSADMIN', 'PUBLIC']
const INFORMATION_SCHEMA_COMMENT = 'Views describing the contents of schemas in this database'

export interface ObjectRef {
  kind: string
  name: string[]
}

export interface SqlObject extends ObjectRef {
  createdAtMs: number
  properties: Properties
  /** The statement that defined it. */
  text?: string
  /** Whether an ALERT is running. */
  isStarted?: boolean
  /** The columns and rows of a TABLE. */
  table?: Table
  /** The `COPY INTO` of a PIPE. */
  copy?: Copy
}

/** `on` and `to` are the catalog's own objects, so a grant follows them through a rename. */
export interface Grant {
  privilege: string
  on: ObjectRef
  to: ObjectRef
}

export function setProperties({ properties, table }: Omit<SqlObject, 'createdAtMs'>, changes: Properties): void {
  for (const [name, value] of changes) properties.set(name, value)
  table?.setErrorLogging(isOn(properties, 'ERROR_LOGGING'))
  table?.setSchemaEvolution(isOn(properties, 'ENABLE_SCHEMA_EVOLUTION'))
}

export function isSame(a: ObjectRef, b: ObjectRef): boolean {
  const isSameKind = namespaceOf(a.kind) === namespaceOf(b.kind)
  return isSameKind && a.name.length === b.name.length && a.name.every((part, index) => b.name[index] === part)
}

export function isInside(object: ObjectRef, { kind, name }: ObjectRef): boolean {
  if (kind !== 'DATABASE' && kind !== 'SCHEMA') return false
  return object.name.length > name.length && name.every((part, index) => object.name[index] === part)
}

/** Whether the declaration stands for a table with this name, or for one inside this database or schema. */
function covers({ name }: Declaration, parts: string[]): boolean {
  return parts.every((part, index) => (name[index + name.length - 3] ?? part) === part)
}

/** The names that were declared or that statements have created, and the grants on them. No privilege is enforced. */
export class Catalog {
  objects: SqlObject[] = SYSTEM_ROLES.map((role) => ({
    kind: 'ROLE',
    name: [role],
    createdAtMs: 0,
    properties: new Map(),
  }))
  grants: Grant[] = []
  readonly #declarations: Declaration[]
  /** The tables that have come from a declaration. One that is then dropped stays dropped. */
  readonly #declaredNames = new Set<string>()

  constructor(declarations: Declaration[]) {
    this.#declarations = declarations
    for (const { name } of declarations) this.#declare(name)
  }

  /** A declaration with a partial name makes its table, database and schema when the table is first asked for. */
  lookUp(wanted: ObjectRef): SqlObject | undefined {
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
  find(wanted: ObjectRef): SqlObject | undefined {
    const { kind, name } = wanted
    if (name.length !== partCount(kind)) {
      throw new SqlError('090105', '22000', 'This session does not have a current database. Use a qualified name.')
    }
    const object = this.lookUp(wanted)
    if (name.length > 1) this.get({ kind: name.length === 2 ? 'DATABASE' : 'SCHEMA', name: name.slice(0, -1) })
    return object
  }

  get(wanted: ObjectRef): SqlObject {
    const object = this.find(wanted)
    if (object) return object
    const label = `${wanted.kind[0]}${wanted.kind.slice(1).toLowerCase()} '${printName(wanted.name)}'`
    throw compilationError('002003', '02000', `${label} does not exist or not authorized.`)
  }

  add(named: Omit<SqlObject, 'createdAtMs'>): SqlObject {
    // No two statements share a time, as none do on the service.
    const object = { ...named, createdAtMs: Math.max(RealDate.now(), (this.objects.at(-1)?.createdAtMs ?? 0) + 1) }
    this.objects.push(object)
    if (object.kind !== 'DATABASE') return object
    const schema = (name: string, comment?: string): SqlObject => ({
      kind: 'SCHEMA',
      name: [...object.name, name],
      createdAtMs: object.createdAtMs,
      properties: new Map([['COMMENT', comment]]),
    })
    this.objects.push(schema('INFORMATION_SCHEMA', INFORMATION_SCHEMA_COMMENT), schema('PUBLIC'))
    return object
  }

  /** Gives each object its new name in one step, so that two can swap. What is inside them follows. */
  rename(moves: [object: SqlObject, name: string[]][]): void {
    const renamed = moves.flatMap(([moved, name]) =>
      this.objects
        .filter((object) => object === moved || isInside(object, moved))
        .map((object) => ({ object, name: [...name, ...object.name.slice(name.length)] })),
    )
    for (const { object, name } of renamed) object.name = name
  }

  /** Also removes the objects inside it, and every grant on or to any of them. */
  remove(dropped: ObjectRef): void {
    const stays = (object: ObjectRef) => !isSame(object, dropped) && !isInside(object, dropped)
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
    ]) {
      if (!this.lookUp(object)) this.add({ ...object, properties: new Map() })
    }
    if (this.lookUp({ kind: 'TABLE', name })) return
    const object = this.add({ kind: 'TABLE', name, properties: new Map(), table: new Table() })
    object.table?.setColumns(declaration.columns)
    setProperties(object, declaration.properties)
  }
}
