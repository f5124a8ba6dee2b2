import { ACCOUNT } from '../credentials'
import { KINDS, type Named, printName, type SqlObjects } from './objects'
import { Reader, SqlError } from './reader'
import { type Result, show } from './show'

const MODIFIERS = ['TRANSIENT', 'SECURE', 'ICEBERG', 'MATERIALIZED']
const WITHOUT_EFFECT = [
  'SELECT',
  'WITH',
  'INSERT',
  'UPDATE',
  'DELETE',
  'MERGE',
  'TRUNCATE',
  'CALL',
  'EXECUTE',
  'COMMENT',
]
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
  if (existing && (ifMissing || alters)) return
  if (existing && !replaces) {
    throw new SqlError('002002', '42710', `SQL compilation error:\nObject '${printName(name)}' already exists.`)
  }
  const keptGrants = reader.takeThrough('COPY GRANTS') === undefined ? undefined : catalog.grants
  if (existing) catalog.remove(existing)
  catalog.add({ kind, name })
  if (keptGrants) catalog.grants = keptGrants
}

/** The object of an `ALTER` or a `DROP`, unless its kind is not remembered or `IF EXISTS` excuses its absence. */
function readTarget(reader: Reader, catalog: SqlObjects): Named | undefined {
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

/** Reads only as much of a statement as it takes to keep the catalog. Throws a `SqlError`. */
export function execute(statement: string, catalog: SqlObjects): Result {
  const reader = new Reader(statement)
  if (reader.take('SHOW')) return show(reader, catalog)
  if (reader.take('CREATE')) create(reader, catalog)
  else if (reader.take('GRANT')) changeGrants(reader, catalog, 'grant')
  else if (reader.take('REVOKE')) changeGrants(reader, catalog, 'revoke')
  else if (reader.take('ALTER')) readTarget(reader, catalog)
  else if (reader.take('DROP')) {
    const target = readTarget(reader, catalog)
    if (target) catalog.remove(target)
  } else if (!reader.takeAny(WITHOUT_EFFECT)) reader.fail()
  return DONE
}
