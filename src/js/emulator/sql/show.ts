import { printName } from '../identifiers'
import { instantCell } from '../tables/time-types'
import { type Grant, isInside, isRelation, isSame, KINDS, type Named, type SqlObject, type SqlObjects } from './objects'
import type { Reader } from './reader'
import { type Cell, type Result, yesOrNo } from './result'

type Properties = Record<string, (object: SqlObject) => Cell>

const PROPERTIES: Properties = {
  created_on: ({ createdAtMs }) => instantCell(createdAtMs),
  name: ({ name }) => name.at(-1) ?? null,
  database_name: ({ name }) => name.slice(0, -1)[0] ?? null,
  schema_name: ({ name }) => name.slice(0, -1)[1] ?? null,
  kind: ({ kind }) => kind.replace('DYNAMIC ', ''),
}
const TABLE_PROPERTIES: Properties = {
  ...PROPERTIES,
  enable_schema_evolution: ({ table }) => yesOrNo(table?.evolves),
  is_dynamic: ({ kind }) => yesOrNo(kind === 'DYNAMIC TABLE'),
  error_logging: ({ table }) => (table?.errors ? 'ON' : 'OFF'),
}

/** `%` and `_` are wildcards, a backslash makes the next character plain, and case is ignored. */
function likeMatcher(pattern: string): RegExp {
  const source = pattern.replace(/\\?./gsu, (piece) => {
    if (piece === '%' || piece === '_') return piece === '%' ? '.*' : '.'
    return `\\u{${[...piece].at(-1)?.codePointAt(0)?.toString(16)}}`
  })
  return new RegExp(`^${source}$`, 'isu')
}

function showGrants(reader: Reader, catalog: SqlObjects): Result {
  const side = reader.takeAny(['TO', 'ON', 'OF']) ?? reader.fail()
  const subject = catalog.get({ kind: reader.takeAny(KINDS) ?? reader.fail(), name: reader.name() })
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
      return [privilege, on.kind.replace(' ', '_'), printName(on.name), to.kind, printName(to.name)]
    }),
  }
}

function readKindFilter(reader: Reader): (object: Named) => boolean {
  if (reader.take('OBJECTS')) return isRelation
  if (reader.take('TABLES')) return ({ kind }) => kind.endsWith('TABLE')
  const plural = reader.takeAny(['USER FUNCTIONS', 'USER PROCEDURES', ...KINDS.map((kind) => `${kind}S`)])
  if (plural) return ({ kind }) => `${kind}S` === plural.replace('USER ', '')
  return () => false
}

/** Answers the rest of a `SHOW`. Of a kind that is not remembered, there are none. */
export function show(reader: Reader, catalog: SqlObjects): Result {
  if (reader.take('GRANTS')) return showGrants(reader, catalog)
  const properties = !reader.take('TERSE') && reader.isNext('TABLES') ? TABLE_PROPERTIES : PROPERTIES
  const isOfKind = readKindFilter(reader)
  const like = likeMatcher(reader.takeThrough('LIKE') === undefined ? '%' : reader.string())
  const scopeKind = reader.takeThrough('IN') === undefined ? undefined : reader.takeAny(['DATABASE', 'SCHEMA'])
  const scopeName = scopeKind ? reader.name() : []
  if (scopeKind === 'SCHEMA' && isOfKind({ kind: 'TABLE', name: [] })) catalog.declareIn(scopeName)
  const scope = scopeKind && catalog.get({ kind: scopeKind, name: scopeName })
  const found = catalog.objects.filter(
    (object) => isOfKind(object) && like.test(object.name.at(-1) ?? '') && (!scope || isInside(object, scope)),
  )
  const rows = found.map((object) => Object.values(properties).map((cellOf) => cellOf(object)))
  return { columns: Object.keys(properties), rows }
}
