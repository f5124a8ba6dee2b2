import { type Catalog, isInside, type ObjectRef } from './catalog'
import { showGrants } from './grants'
import { canMean, isRelation, readPluralKind } from './kinds'
import type { Reader } from './reader'
import type { Result } from './result'
import { sessionColumns } from './session'
import { columnsOf, TERSE_COLUMNS } from './show-columns'

/** `%` and `_` are wildcards, a backslash makes the next character plain, and case is ignored. */
function likeMatcher(pattern: string): RegExp {
  const source = pattern.replace(/\\?./gsu, (piece) => {
    if (piece === '%' || piece === '_') return piece === '%' ? '.*' : '.'
    return `\\u{${[...piece].at(-1)?.codePointAt(0)?.toString(16)}}`
  })
  return new RegExp(`^${source}$`, 'isu')
}

function readListedKind(reader: Reader): string | undefined {
  if (reader.take('OBJECTS')) return 'OBJECT'
  reader.take('USER')
  return readPluralKind(reader)
}

function isListed(listedKind: string | undefined, kind: string): boolean {
  if (listedKind === 'OBJECT') return isRelation(kind)
  if (listedKind === 'TABLE' && kind === 'DYNAMIC TABLE') return true
  if (listedKind === 'VIEW' && kind === 'MATERIALIZED VIEW') return true
  return listedKind !== undefined && canMean(listedKind, kind)
}

/** Gives undefined for the whole account. */
function readScope(reader: Reader): ObjectRef | undefined {
  if (reader.takeThrough('IN') === undefined) return undefined
  const kind = reader.takeAny(['DATABASE', 'SCHEMA'])
  const name = reader.name()
  if (kind) return { kind, name }
  return name.length === 2 ? { kind: 'SCHEMA', name } : undefined
}

/** Answers the rest of a `SHOW`. Of a kind that is not remembered, there are none. */
export function show(reader: Reader, catalog: Catalog, role: string): Result {
  if (reader.take('GRANTS')) return showGrants(reader, catalog)
  if (reader.take('CLASSES')) return { columns: Object.keys(TERSE_COLUMNS), rows: [] }
  const isTerse = reader.take('TERSE')
  const listedKind = readListedKind(reader)
  const like = likeMatcher(reader.takeThrough('LIKE') === undefined ? '%' : reader.string())
  const wantedScope = readScope(reader)
  if (wantedScope?.kind === 'SCHEMA' && isListed(listedKind, 'TABLE')) catalog.declareIn(wantedScope.name)
  const scope = wantedScope && catalog.get(wantedScope)
  const found = catalog.objects.filter(
    (object) =>
      isListed(listedKind, object.kind) && like.test(object.name.at(-1) ?? '') && (!scope || isInside(object, scope)),
  )
  const columns = isTerse
    ? TERSE_COLUMNS
    : { ...columnsOf(listedKind), ...(listedKind === 'ROLE' && sessionColumns(role, catalog)) }
  const rows = found.map((object) => Object.values(columns).map((cellOf) => cellOf(object)))
  return { columns: Object.keys(columns), rows }
}
