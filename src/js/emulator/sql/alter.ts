// The statements that change or drop an object that exists.

import { type Catalog, type SqlObject, setProperties } from './catalog'
import { alreadyExists, compilationError } from './errors'
import { canMean, printKind, readKind } from './kinds'
import { type Properties, readProperties } from './properties'
import type { Reader } from './reader'
import { alterColumns } from './table-ddl'

function checkKind(said: string, object: SqlObject): SqlObject {
  if (canMean(said, object.kind)) return object
  const problem = `Object found is of type '${printKind(object.kind)}', not specified type '${printKind(said)}'.`
  throw compilationError('002203', '42601', problem)
}

/** The object of a statement, unless its kind is not remembered or it is missing under `IF EXISTS`. */
function readTarget(reader: Reader, catalog: Catalog, isOptional = false): SqlObject | undefined {
  const kind = readKind(reader)
  if (!kind) return undefined
  const mayBeMissing = reader.take('IF EXISTS') || isOptional
  const wanted = { kind, name: reader.name() }
  // The types of a function's arguments are not told apart.
  if (reader.isNext('(')) reader.skip()
  const object = mayBeMissing ? catalog.find(wanted) : catalog.get(wanted)
  return object && checkKind(kind, object)
}

function readChanges(reader: Reader): Properties | undefined {
  if (reader.takeAny(['SET TAG', 'UNSET TAG'])) return new Map()
  if (reader.take('SET') || reader.isNext('CLUSTER BY')) return readProperties(reader)
  if (reader.take('UNSET')) return new Map(reader.split().map((item) => [item.skip(), undefined]))
  return reader.take('DROP CLUSTERING KEY') ? new Map([['CLUSTER BY', undefined]]) : undefined
}

function rename(object: SqlObject, name: string[], catalog: Catalog): void {
  if (catalog.find({ kind: object.kind, name })) throw alreadyExists(name)
  catalog.rename([[object, name]])
}

function swap(object: SqlObject, name: string[], catalog: Catalog): void {
  const other = checkKind(object.kind, catalog.get({ kind: object.kind, name }))
  catalog.rename([
    [object, other.name],
    [other, object.name],
  ])
}

/** Runs the rest of an `ALTER`. */
export function alter(reader: Reader, catalog: Catalog): void {
  const object = readTarget(reader, catalog)
  if (!object) return
  const changes = readChanges(reader)
  if (changes) setProperties(object, changes)
  else if (reader.take('RENAME TO')) rename(object, reader.name(), catalog)
  else if (reader.take('SWAP WITH')) swap(object, reader.name(), catalog)
  else if (object.table) alterColumns(object.table, reader)
  else if (reader.take('RESUME')) object.isStarted = true
  else if (reader.take('SUSPEND')) object.isStarted = false
}

/** Runs the rest of a `COMMENT`. */
export function comment(reader: Reader, catalog: Catalog): void {
  const isOptional = reader.take('IF EXISTS')
  reader.expect('ON')
  const object = readTarget(reader, catalog, isOptional)
  if (!object) return
  reader.expect('IS')
  const text = reader.string()
  reader.end()
  object.properties.set('COMMENT', text)
}

/** Runs the rest of a `DROP`. `RESTRICT` is only about foreign keys, which are not remembered. */
export function drop(reader: Reader, catalog: Catalog): void {
  const object = readTarget(reader, catalog)
  if (object) catalog.remove(object)
}
