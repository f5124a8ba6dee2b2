import type { Stage } from '../files/stage'
import { alter, comment, drop } from './alter'
import type { Catalog } from './catalog'
import { create } from './create'
import { describeTable, describeUser } from './describe'
import { changeGrants } from './grants'
import { list } from './list'
import { Reader } from './reader'
import type { Result } from './result'
import { select } from './select'
import { show } from './show'

const WITHOUT_EFFECT = ['WITH', 'INSERT', 'UPDATE', 'DELETE', 'MERGE', 'TRUNCATE', 'CALL', 'EXECUTE', 'EXPLAIN']
const TRUNCATE_ERRORS = ['', ' TABLE', ' IF EXISTS', ' TABLE IF EXISTS'].map(
  (words) => `TRUNCATE${words} ERROR_TABLE (`,
)
const DONE: Result = { columns: ['status'], rows: [['Statement executed successfully.']] }

interface Session {
  catalog: Catalog
  stage: Stage
  role: string
}

/** Reads only as much of a statement as it takes to keep the catalog and to answer. Throws a `SqlError`. */
export function execute(statement: string, { catalog, stage, role }: Session): Result {
  const reader = new Reader(statement)
  const text = reader.rest()
  if (reader.take('SHOW')) return show(reader, catalog, role)
  if (reader.take('SELECT')) return select(reader, catalog) ?? DONE
  if (reader.takeAny(['DESCRIBE TABLE', 'DESC TABLE'])) return describeTable(reader, catalog)
  if (reader.takeAny(['DESCRIBE USER', 'DESC USER'])) return describeUser(reader, catalog)
  if (reader.takeAny(['LIST', 'LS'])) return list(reader, catalog, stage)
  if (reader.take('CREATE')) create(reader, catalog, text)
  else if (reader.take('ALTER')) alter(reader, catalog)
  else if (reader.take('COMMENT')) comment(reader, catalog)
  else if (reader.take('DROP')) drop(reader, catalog)
  else if (reader.take('GRANT')) changeGrants(reader, catalog, 'grant')
  else if (reader.take('REVOKE')) changeGrants(reader, catalog, 'revoke')
  else if (reader.takeAny(TRUNCATE_ERRORS)) catalog.lookUp({ kind: 'TABLE', name: reader.name() })?.table?.clearErrors()
  else if (!reader.takeAny(WITHOUT_EFFECT)) reader.fail()
  return DONE
}
