import { instantCell } from '../tables/time-types'
import type { SqlObject } from './catalog'
import { isRelation, namespaceOf, printKind } from './kinds'
import { isOn } from './properties'
import { type Cell, yesOrNo } from './result'

export type Columns = Record<string, (object: SqlObject) => Cell>

/** The last word of the kind of a table or a view. */
const plainKindOf = ({ kind }: SqlObject) => (isRelation(kind) ? kind.replace(/.* /, '') : kind)
const property = (name: string, byDefault: Cell) => (object: SqlObject) => object.properties.get(name) ?? byDefault
const onOrOff = (name: string) => (object: SqlObject) => (isOn(object.properties, name) ? 'ON' : 'OFF')
const text = (object: SqlObject) => object.text ?? null
const warehouse = property('WAREHOUSE', null)

export const TERSE_COLUMNS: Columns = {
  created_on: ({ createdAtMs }) => instantCell(createdAtMs),
  name: ({ name }) => name.at(-1) ?? null,
  database_name: ({ name }) => name.slice(0, -1)[0] ?? null,
  schema_name: ({ name }) => name.slice(0, -1)[1] ?? null,
  kind: plainKindOf,
}

const STORAGE: Columns = {
  cluster_by: property('CLUSTER BY', ''),
  rows: ({ table }) => String(table?.rowCount ?? 0),
}
const RELATION: Columns = { ...STORAGE, is_dynamic: ({ kind }) => yesOrNo(kind === 'DYNAMIC TABLE') }
const VIEW: Columns = { kind: ({ kind }) => printKind(kind), text }

/** What the list of each kind adds. */
const OWN_COLUMNS: Record<string, Columns> = {
  OBJECT: RELATION,
  TABLE: {
    ...RELATION,
    change_tracking: onOrOff('CHANGE_TRACKING'),
    enable_schema_evolution: ({ table }) => yesOrNo(table?.evolves),
    error_logging: onOrOff('ERROR_LOGGING'),
  },
  'DYNAMIC TABLE': { ...STORAGE, target_lag: property('TARGET_LAG', null), warehouse, text },
  VIEW,
  'MATERIALIZED VIEW': VIEW,
  PIPE: { definition: ({ copy }) => copy?.text ?? null },
  TASK: { warehouse },
  ALERT: {
    warehouse,
    schedule: property('SCHEDULE', null),
    state: ({ isStarted }) => (isStarted ? 'started' : 'suspended'),
  },
}
const INTEGRATION: Columns = {
  type: property('TYPE', null),
  category: ({ kind }) => printKind(kind.replace(' INTEGRATION', '')),
  enabled: ({ properties }) => String(isOn(properties, 'ENABLED')),
}

/** The columns of a `SHOW` that lists this kind. */
export function columnsOf(kind = ''): Columns {
  const own = namespaceOf(kind) === 'INTEGRATION' ? INTEGRATION : OWN_COLUMNS[kind]
  return { ...TERSE_COLUMNS, comment: property('COMMENT', ''), ...own }
}
