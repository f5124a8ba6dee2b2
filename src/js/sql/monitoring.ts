import type { KitObject } from './manifest'
import type { KitNames, TableName } from './names'
import type { Probe } from './probe'
import { identifier, literal, qualifiedName } from './quote'
import { list, Script } from './script'
import { COMMIT_TIME } from './table'

const STALE_AFTER_SECONDS = 300

const freshness = (table: string, probe: Probe) => `SELECT
  LAST_COMMIT_AT,
  DATEDIFF('second', LAST_COMMIT_AT, CURRENT_TIMESTAMP) AS SECONDS_SINCE_COMMIT,
  COALESCE(SECONDS_SINCE_COMMIT > ${STALE_AFTER_SECONDS}, TRUE) AS IS_STALE
FROM (
  SELECT MAX(${COMMIT_TIME}) AS LAST_COMMIT_AT
  FROM ${table}
  WHERE ${probe.isRealRow}
)`

const rejectedRows = (table: string) => `SELECT
  TIMESTAMP AS REJECTED_AT,
  ERROR_CODE,
  ERROR_METADATA:error_message::STRING AS ERROR_MESSAGE,
  ERROR_DATA:"$1" AS ROW_DATA,
  ERROR_METADATA
FROM ERROR_TABLE(${table})`

// The outer query reads only its own aliases, so no column of the table can shadow one.
const duplicateRate = (table: string, id: string, probe: Probe) => `SELECT
  TOTAL_ROWS,
  ROWS_WITHOUT_ID,
  DUPLICATE_ROWS,
  COALESCE(DUPLICATE_ROWS / NULLIF(TOTAL_ROWS, 0), 0) AS DUPLICATE_RATE
FROM (
  SELECT
    COUNT(*) AS TOTAL_ROWS,
    COUNT(*) - COUNT(${id}) AS ROWS_WITHOUT_ID,
    COUNT(${id}) - COUNT(DISTINCT ${id}) AS DUPLICATE_ROWS
  FROM ${table}
  WHERE ${probe.isRealRow}
)`

const channelHistory = ([database, schema, table]: TableName) => `SELECT
  CREATED_ON,
  PIPE_NAME,
  CHANNEL_NAME,
  ROWS_PARSED,
  ROWS_INSERTED,
  ROW_ERROR_COUNT,
  LAST_ERROR_MESSAGE,
  SNOWFLAKE_PROCESSING_LATENCY_MS
FROM SNOWFLAKE.ACCOUNT_USAGE.SNOWPIPE_STREAMING_CHANNEL_HISTORY
WHERE TABLE_DATABASE_NAME = ${literal(database)}
  AND TABLE_SCHEMA_NAME = ${literal(schema)}
  AND TABLE_NAME = ${literal(table)}`

const dynamicTableLag = (database: string, dynamicTables: KitObject[]) => `SELECT
  NAME,
  TARGET_LAG_SEC,
  MEAN_LAG_SEC,
  MAXIMUM_LAG_SEC,
  LATEST_DATA_TIMESTAMP,
  LAST_COMPLETED_REFRESH_STATE,
  LAST_COMPLETED_REFRESH_STATE_MESSAGE
FROM TABLE(${identifier(database)}.INFORMATION_SCHEMA.DYNAMIC_TABLES(RESULT_LIMIT => 10000))
WHERE DATABASE_NAME = ${literal(database)} AND NAME IN (
${list(dynamicTables.flatMap(({ name }) => name.slice(-1).map(literal)))}
)`

const ingestionCost = ([database, schema, table]: TableName) => `SELECT
  TO_DATE(METERING.START_TIME) AS USAGE_DATE,
  SUM(METERING.CREDITS_USED) AS CREDITS
FROM SNOWFLAKE.ACCOUNT_USAGE.METERING_HISTORY AS METERING
JOIN SNOWFLAKE.ACCOUNT_USAGE.PIPES AS PIPES
  ON METERING.ENTITY_ID = PIPES.PIPE_ID AND METERING.NAME = PIPES.PIPE_NAME
WHERE METERING.SERVICE_TYPE = 'SNOWPIPE_STREAMING'
  AND PIPES.PIPE_CATALOG = ${literal(database)}
  AND PIPES.PIPE_SCHEMA = ${literal(schema)}
  AND PIPES.PIPE_NAME = ${literal(`${table}-STREAMING`)}
GROUP BY USAGE_DATE`

interface Monitored {
  table: TableName
  key: string | null
  probe: Probe
  dynamicTables: KitObject[]
}

export function monitoringScript(names: KitNames, { table, key, probe, dynamicTables }: Monitored): Script {
  const script = new Script()
  const view = (suffix: string, about: string, query: string) => {
    const object = names.monitoring('VIEW', suffix)
    script.explain(about).create(object, query).grant(['SELECT'], object, names.analyst)
  }
  const source = qualifiedName(table)

  view(
    'FRESHNESS',
    `Always one row. The table is stale after ${STALE_AFTER_SECONDS} seconds, or when it is empty. Probe rows do not count.`,
    freshness(source, probe),
  )
  view('REJECTED_ROWS', 'Rows that Snowflake acknowledged and then could not store.', rejectedRows(source))
  if (key !== null) {
    view('DUPLICATE_RATE', 'The share of rows that are copies, 0 to 1.', duplicateRate(source, identifier(key), probe))
  }
  view('CHANNEL_HISTORY', 'Snowflake records only channels that had errors, and with a delay.', channelHistory(table))
  if (dynamicTables.length > 0) {
    view('DYNAMIC_TABLE_LAG', 'How far behind each Dynamic Table is.', dynamicTableLag(table[0], dynamicTables))
  }
  view('INGESTION_COST', "Credits a day for the table's default pipe, without the warehouse.", ingestionCost(table))
  return script
}

export function alertScript(names: KitNames): Script {
  const log = names.monitoring('TABLE', 'STALE_LOG')
  const alert = names.monitoring('ALERT', 'STALE_ALERT')
  const freshnessView = qualifiedName(names.monitoring('VIEW', 'FRESHNESS').name)
  return new Script()
    .explain('One row for each check that found the table stale.')
    .create(log, `(\n${list(['CHECKED_AT TIMESTAMP_LTZ', 'LAST_COMMIT_AT TIMESTAMP_LTZ'])}\n)`)
    .grant(['SELECT'], log, names.analyst)
    .explain(
      'Each check wakes the warehouse for a minute or more, even when no rows arrive. To stop that:',
      `  ALTER ALERT ${qualifiedName(alert.name)} SUSPEND`,
    )
    .run(`GRANT EXECUTE ALERT ON ACCOUNT TO ROLE ${identifier(names.admin)}`)
    .create(
      alert,
      `  WAREHOUSE = ${qualifiedName(names.warehouse.name)}`,
      "  SCHEDULE = '5 MINUTE'",
      `IF (EXISTS (SELECT 1 FROM ${freshnessView} WHERE IS_STALE))`,
      `THEN INSERT INTO ${qualifiedName(log.name)} (CHECKED_AT, LAST_COMMIT_AT)`,
      `  SELECT CURRENT_TIMESTAMP, LAST_COMMIT_AT FROM ${freshnessView}`,
    )
    .grant(['OPERATE', 'MONITOR'], alert, names.admin)
    .explain('An alert is created suspended. Remove this statement to leave it so.')
    .run(`ALTER ALERT ${qualifiedName(alert.name)} RESUME`)
}
