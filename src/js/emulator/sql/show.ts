import { type Grant, isInside, isRelation, isSame, KINDS, type Named, printName, type SqlObjects } from './objects'
import type { Reader } from './reader'

export interface Result {
  columns: string[]
  rows: (string | null)[][]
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
  reader.take('TERSE')
  const isOfKind = readKindFilter(reader)
  const like = likeMatcher(reader.takeThrough('LIKE') === undefined ? '%' : reader.string())
  const scopeKind = reader.takeThrough('IN') === undefined ? undefined : reader.takeAny(['DATABASE', 'SCHEMA'])
  const scope = scopeKind && catalog.get({ kind: scopeKind, name: reader.name() })
  const found = catalog.objects.filter(
    (object) => isOfKind(object) && like.test(object.name.at(-1) ?? '') && (!scope || isInside(object, scope)),
  )
  return {
    columns: ['created_on', 'name', 'database_name', 'schema_name', 'kind'],
    rows: found.map(({ kind, name, createdAtMs }) => {
      const [database = null, schema = null] = name.slice(0, -1)
      const createdOn = `${(createdAtMs / 1000).toFixed(3)}000000`
      return [createdOn, name.at(-1) ?? null, database, schema, kind.replace('DYNAMIC ', '')]
    }),
  }
}
