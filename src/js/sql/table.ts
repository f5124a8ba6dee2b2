import { type TableDesign, timeColumnOf } from './design'
import type { KitNames } from './names'
import type { Probe } from './probe'
import { identifier } from './quote'
import { list, Script } from './script'

/** When Snowflake committed a row. A column with DEFAULT SYSDATE() holds the time that the pipe was compiled. */
export const COMMIT_TIME = 'METADATA$ROW_LAST_COMMIT_TIME'

function clustering({ columns }: TableDesign): string[] {
  const time = timeColumnOf(columns)
  return time ? [`CLUSTER BY (TO_DATE(${identifier(time.name)}))`] : []
}

export function tableScript({ table, admin, producer, analyst }: KitNames, design: TableDesign, probe: Probe): Script {
  const columns = [...design.columns, ...probe.addedColumns]
  return new Script()
    .explain(
      design.key === null
        ? 'A retry can store a row twice. These rows have no event id, so nothing removes the copies.'
        : `A retry can store a row twice. The copies share their ${identifier(design.key)}.`,
      ...probe.addedColumns.map(({ name }) => `${name} marks the rows that \`snowfeed validate\` sends.`),
      'A new field becomes a column, and a rejected row goes to the error table.',
      `The arrival time is ${COMMIT_TIME}. Do not use DEFAULT SYSDATE() for it: a pipe`,
      'evaluates that when it is compiled, and not for each row.',
    )
    .create(
      table,
      `(\n${list(columns.map(({ name, type }) => `${identifier(name)} ${type}`))}\n)`,
      ...clustering(design),
      'ENABLE_SCHEMA_EVOLUTION = TRUE',
      'CHANGE_TRACKING = TRUE',
      'ERROR_LOGGING = TRUE',
      'ROW_TIMESTAMP = TRUE',
    )
    .explain("The table's default pipe needs no statement and no grant.")
    .grant(['INSERT'], table, producer)
    .grant(['EVOLVE SCHEMA'], table, producer)
    .grant(['SELECT'], table, analyst)
    .grant(['SELECT ERROR TABLE'], table, analyst)
    .grant(['UPDATE', 'DELETE', 'TRUNCATE'], table, admin)
}
