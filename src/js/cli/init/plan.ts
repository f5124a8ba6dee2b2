// Decides what the kit is. A later run keeps the names and the options of the kit that is there.
import { randomBytes } from 'node:crypto'
import { columnNameOf } from '../../sql/column'
import { alwaysHasKey, columnsOf, designOf } from '../../sql/design'
import type { KitSql } from '../../sql/kit'
import {
  DEFAULT_STALE_AFTER_MINUTES,
  DEFAULT_TARGET_LAG_MINUTES,
  isSame,
  type Kit,
  type KitManifest,
  type KitObject,
  type KitOptions,
  type KitTable,
  labelOf,
  tableObject,
} from '../../sql/manifest'
import { freeStem, namesAfter, plainStem } from '../../sql/names'
import { probeColumnOf, probeRowFor } from '../../sql/probe'
import { qualifiedName } from '../../sql/quote'
import { UsageError } from '../common'
import type { Declared } from './tables'

export interface Request {
  tables: [Declared, ...Declared[]]
  /** Whether the one table is from a template or a sample. */
  isStarter: boolean
  name?: string
  sameKit?: boolean
  options: Partial<KitOptions>
}

type Table = Pick<KitTable, 'name'>

export const findTable = <Other extends Table>(tables: Other[] | undefined, table: Table): Other | undefined =>
  tables?.find((other) => isSame(tableObject(other), tableObject(table)))

const nameFor = ({ tables: [first], isStarter, name }: Request) =>
  name ?? (isStarter ? namesAfter(first.name).name : plainStem(first.name.slice(0, 2)))

/** A kit under another name that would keep none of the tables is another one. */
export function continues(previous: KitManifest, request: Request): boolean {
  const { tables, isStarter, name, sameKit } = request
  if (name !== undefined && name !== previous.name) return false
  const kept = tables.flatMap((table) => findTable(previous.tables, table) ?? [])
  if (isStarter) return kept[0]?.probeRow !== undefined
  return sameKit === true || kept.length > 0 || nameFor(request) === previous.name
}

/** A key that became NOT NULL later is null in the rows that came before. */
function hadNullKeys(table: KitTable, earlier: KitTable | undefined): true | undefined {
  const design = designOf(table)
  if (earlier === undefined || !alwaysHasKey(design)) return undefined
  const before = columnsOf(earlier.columns).find(({ name }) => name === design.key?.name)
  return earlier.keyMayBeNull || earlier.evolves || !before?.isNotNull || undefined
}

function withProbeRow(table: KitTable, earlier: KitTable | undefined, isStarter: boolean): KitTable {
  if (!isStarter && earlier?.probeRow === undefined) return table
  const preferred = (earlier && probeColumnOf(earlier)) ?? (table.key && columnNameOf(table.key))
  return { ...table, probeRow: probeRowFor(columnsOf(table.columns), preferred) }
}

/** `previous` is the kit that this one goes on from. `renamed` is one that it replaces under another name, with the same options. */
export function planKit(request: Request, previous: KitManifest | undefined, renamed: KitManifest | undefined): Kit {
  const { tables: declared, isStarter } = request
  const [first] = declared
  const afterTable = isStarter && request.name === undefined ? namesAfter(first.name) : undefined
  const name = previous?.name ?? nameFor(request)
  const earlierKit = previous ?? renamed
  const given = Object.entries(request.options).filter(([, value]) => value !== undefined)
  const options = { targetLagMinutes: DEFAULT_TARGET_LAG_MINUTES, ...earlierKit?.options, ...Object.fromEntries(given) }
  if (request.options.ttlDays && !options.clickhouse) {
    throw new UsageError('--ttl-days is for the ClickHouse table. Add --clickhouse.')
  }

  // The order stays, so that a new table changes no file of another.
  const known = (earlierKit?.tables ?? []).flatMap((table) => findTable(declared, table) ?? [])
  const stems = previous?.tables.map(({ stem }) => stem) ?? []
  const tables = [...new Set([...known, ...declared])].map((table) => {
    const earlier = findTable(earlierKit?.tables, table)
    const stem = (previous && earlier?.stem) ?? afterTable?.stem ?? freeStem(name, table.name, stems)
    stems.push(stem)
    const { template, otherSpellings } = isStarter ? table : (earlier ?? table)
    const staleAfterMinutes = earlier ? earlier.staleAfterMinutes : DEFAULT_STALE_AFTER_MINUTES
    const spellings = otherSpellings?.length ? otherSpellings : undefined
    // A template and its module order these fields differently, and kit.json must not change for that alone.
    const { columns, key, time, evolves } = table
    const definition = { name: table.name, columns, key, time, evolves }
    const planned = { ...definition, stem, staleAfterMinutes, template, otherSpellings: spellings }
    return withProbeRow({ ...planned, keyMayBeNull: hadNullKeys(planned, earlier) }, earlier, isStarter)
  })
  const id = previous?.id ?? randomBytes(6).toString('hex')
  return { name, id, database: previous?.database ?? first.name[0], options, tables }
}

/** Tables and views share one namespace. */
function checkDistinct(objects: KitObject[]): void {
  const seen = new Map<string, KitObject>()
  for (const object of objects) {
    const key = `${/TABLE|VIEW/.test(object.kind) || object.kind} ${qualifiedName(object.name)}`
    const twin = seen.get(key)
    if (twin)
      throw new Error(`The kit's ${labelOf(object)} has the name of a declared table. Rename that, or give --name.`)
    seen.set(key, object)
  }
}

/** What the kit once made stays listed, so that teardown still finds it. */
export function manifestOf(
  kit: Kit,
  sql: KitSql,
  previous: KitManifest | undefined,
  files: KitManifest['files'],
): KitManifest {
  checkDistinct(sql.objects)
  const earlier = [...(previous?.retired ?? []), ...(previous?.objects ?? [])]
  const objects = sql.objects.map((object) => {
    const { mayBeUnmarked } = earlier.find((other) => isSame(other, object)) ?? {}
    return { ...object, mayBeUnmarked }
  })
  const retired = earlier.filter((object) => !objects.some((other) => isSame(other, object)))
  return { version: 2, ...kit, objects, retired, grants: sql.grants, files }
}
