import { ACCOUNT } from '../credentials'
import { printName } from '../identifiers'
import { Table } from '../tables/table'
import { describeTable } from './describe'
import { KINDS, type Named, type SqlObject, type SqlObjects } from './objects'
import { Reader, SqlError } from './reader'
import type { Result } from './result'
import { select } from './select'
import { show } from './show'
import { alterTable, readCopy, setDefinition } from './table-ddl'

const MODIFIERS = ['TRANSIENT', 'SECURE', 'ICEBERG', 'MATERIALIZED']
const WITHOUT_EFFECT = ['WITH', 'INSERT', 'UPDATE', 'DELETE', 'MERGE', 'TRUNCATE', 'CALL', 'EXECUTE', 'COMMENT']
const TRUNCATE_ERRORS = ['', ' TABLE', ' IF EXISTS', ' TABLE IF EXISTS'].map(
  (words) => `TRUNCATE${words} ERROR_TABLE (`,
)
const DONE: Result = { columns: ['status'], rows: [['Statement executed successfully.']] }

function create(reader: Reader, catalog: SqlObjects): void {
  const replaces = reader.take('OR REPLACE')
  const alters = reader.take('OR ALTER')
  reader.takeAny(MODIFIERS)
  const kind = reader.takeAny(KINDS)
  if (!kind) return
  const ifMissing = reader.take('IF NOT EXISTS')
  const name = reader.name()
  const existing = catalog.find({ kind, name })
  const definition = reader.rest()
  if (existing?.table && alters) setDefinition(existing.table, definition)
  if (existing && (ifMissing || alters)) return
  if (existing && !replaces) {
    throw new SqlError('002002', '42710', `SQL compilation error:\nObject '${printName(name)}' already exists.`)
  }
  const keptGrants = reader.takeThrough('COPY GRANTS') === undefined ? undefined : catalog.grants
  if (existing) catalog.remove(existing)
  const table = kind === 'TABLE' ? new Table() : undefined
  if (table) setDefinition(table, definition)
  catalog.add({ kind, name, table, copy: kind === 'PIPE' ? readCopy(name, definition) : undefined })
  if (keptGrants) catalog.grants = keptGrants
}

/** The object of an `ALTER` or a `DROP`, unless its kind is not remembered or `IF EXISTS` excuses its absence. */
function readTarget(reader: Reader, catalog: SqlObjects): SqlObject | undefined {
  reader.take('ICEBERG')
  const kind = reader.takeAny(KINDS)
  if (!kind) return undefined
  const isOptional = reader.take('IF EXISTS')
  const wanted = { kind, name: reader.name() }
  return isOptional ? catalog.find(wanted) : catalog.get(wanted)
}

function readGranted(reader: Reader, catalog: SqlObjects): { privileges: string[]; on?: Named } {
  const roleKind = reader.takeAny(['DATABASE ROLE', 'ROLE'])
  const privileges = roleKind ? ['USAGE'] : (reader.takeThrough('ON') ?? reader.fail()).split(' , ')
  if (reader.take('ACCOUNT')) return { privileges, on: { kind: 'ACCOUNT', name: [ACCOUNT] } }
  const kind = roleKind ?? reader.takeAny(KINDS)
  if (!kind) return { privileges }
  const on = { kind, name: reader.name() }
  // Every account has the database SNOWFLAKE, with its own roles.
  return { privileges, on: on.name[0] === 'SNOWFLAKE' ? on : catalog.get(on) }
}

function changeGrants(reader: Reader, catalog: SqlObjects, change: 'grant' | 'revoke'): void {
  const { privileges, on } = readGranted(reader, catalog)
  if (reader.takeThrough(change === 'grant' ? 'TO' : 'FROM') === undefined) reader.fail()
  const to = catalog.get({ kind: reader.takeAny(['DATABASE ROLE', 'ROLE', 'USER']) ?? 'ROLE', name: reader.name() })
  if (on) for (const privilege of privileges) catalog[change]({ privilege, on, to })
}

/** Reads only as much of a statement as it takes to keep the catalog and to answer. Throws a `SqlError`. */
export function execute(statement: string, catalog: SqlObjects): Result {
  const reader = new Reader(statement)
  if (reader.take('SHOW')) return show(reader, catalog)
  if (reader.take('SELECT')) return select(reader, catalog) ?? DONE
  if (reader.takeAny(['DESCRIBE TABLE', 'DESC TABLE'])) return describeTable(reader, catalog)
  if (reader.take('CREATE')) create(reader, catalog)
  else if (reader.take('GRANT')) changeGrants(reader, catalog, 'grant')
  else if (reader.take('REVOKE')) changeGrants(reader, catalog, 'revoke')
  else if (reader.takeAny(TRUNCATE_ERRORS)) catalog.lookUp({ kind: 'TABLE', name: reader.name() })?.table?.clearErrors()
  else if (reader.take('ALTER')) {
    const table = readTarget(reader, catalog)?.table
    if (table) alterTable(table, reader.rest())
  } else if (reader.take('DROP')) {
    const target = readTarget(reader, catalog)
    if (target) catalog.remove(target)
  } else if (!reader.takeAny(WITHOUT_EFFECT)) reader.fail()
  return DONE
}
