import { printName } from '../identifiers'
import { Table } from '../tables/table'
import { type Catalog, type SqlObject, setProperties } from './catalog'
import { alreadyExists, compilationError } from './errors'
import { printKind, readKind } from './kinds'
import { readCopy } from './pipe-ddl'
import { type Properties, readProperties } from './properties'
import { Reader } from './reader'
import { readColumns } from './table-ddl'

/** What `LIKE` takes from a table besides its columns. */
const LIKE_PROPERTIES = ['COMMENT', 'CLUSTER BY']
/** What `CREATE OR ALTER` leaves as it is, unless the statement sets it. */
const LASTING_PROPERTIES = ['CHANGE_TRACKING', 'ROW_TIMESTAMP']

type Definition = Omit<SqlObject, 'createdAtMs'>

/** The word that ends an object's own properties. A policy has none, because they follow its body. */
function bodyStartOf(kind: string): string | undefined {
  if (kind.endsWith('POLICY')) return undefined
  return kind === 'ALERT' ? 'IF' : 'AS'
}

/** Reads what follows the name. A table that is made from another also gives that `source`. */
function readDefinition(reader: Reader, kind: string, name: string[], catalog: Catalog) {
  const form = kind === 'TABLE' ? reader.takeAny(['CLONE', 'LIKE']) : undefined
  const source = form && catalog.get({ kind, name: reader.name() })
  const inherited = [...(source?.properties ?? [])].filter(([key]) => form === 'CLONE' || LIKE_PROPERTIES.includes(key))
  const text = reader.rest()
  const properties: Properties = new Map([...inherited, ...readProperties(reader, bodyStartOf(kind))])
  const definition: Definition = { kind, name, properties }
  if (kind === 'PIPE' && reader.take('AS')) definition.copy = readCopy(name, reader)
  if (kind === 'TABLE') {
    definition.table = new Table()
    if (source) definition.table.setColumns(source.table?.layout?.columns)
    else if (!reader.isNext('AS')) definition.table.setColumns(readColumns(new Reader(text)))
    setProperties(definition, properties)
  }
  return { definition, source }
}

/** The object stays the same one, so it keeps its grants, its rows, its state and its age. */
function redefine(object: SqlObject, { properties, text, table, copy }: Definition): void {
  if (object.copy?.text !== copy?.text) {
    throw compilationError('000002', '0A000', 'The COPY statement of a pipe cannot be altered.')
  }
  const stale = [...object.properties.keys()].filter((key) => !LASTING_PROPERTIES.includes(key))
  setProperties(object, new Map([...stale.map((key) => [key, undefined] as const), ...properties]))
  object.table?.setColumns(table?.layout?.columns)
  object.text = text
}

/** Runs the rest of a `CREATE`. `text` is the whole statement. */
export function create(reader: Reader, catalog: Catalog, text: string): void {
  const onConflict = reader.takeAny(['OR REPLACE', 'OR ALTER'])
  const kind = readKind(reader)
  if (!kind) return
  if (onConflict && reader.isNext('IF NOT EXISTS')) reader.fail()
  const ifMissing = reader.take('IF NOT EXISTS')
  const name = reader.name()
  const existing = catalog.find({ kind, name })
  if (existing && existing.kind !== kind) {
    const problem = `Object '${printName(name)}' already exists as ${printKind(existing.kind)}`
    throw compilationError('001998', '42710', problem)
  }
  if (existing && ifMissing) return
  if (existing && !onConflict) throw alreadyExists(name)

  const copiesGrants = new Reader(reader.rest()).takeThrough('COPY GRANTS') !== undefined
  const { definition, source } = readDefinition(reader, kind, name, catalog)
  definition.text = text
  if (existing && onConflict === 'OR ALTER') {
    redefine(existing, definition)
    return
  }
  const copied = catalog.grants.filter(({ on }) => copiesGrants && on === (source ?? existing))
  if (existing) catalog.remove(existing)
  const object = catalog.add(definition)
  for (const grant of copied) catalog.grant({ ...grant, on: object })
}
