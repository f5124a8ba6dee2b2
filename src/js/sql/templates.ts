import { segmentTable } from '../collector'
import type { TableDesign } from './design'
import type { KitTable } from './manifest'

/** A query over the deduplicated rows. */
interface Summary {
  kind: 'DYNAMIC TABLE' | 'VIEW'
  /** Follows the table's stem in the object's name. */
  suffix: string
  about: string
  query(source: string): string
}

interface Template extends Pick<KitTable, 'columns' | 'key' | 'time' | 'evolves'> {
  tableName: string
  summaries: Summary[]
}

// Snowflake documents COUNT_IF as NULL, not 0, when no row matches.
const countWhere = (condition: string) => `COUNT(CASE WHEN ${condition} THEN 1 END)`
// A TIMESTAMP_TZ is truncated in its own offset, and not every offset is a whole hour.
const utcHour = (column: string) => `DATE_TRUNC('hour', CONVERT_TIMEZONE('UTC', ${column}))`

const deviceHealth: Summary = {
  kind: 'DYNAMIC TABLE',
  suffix: 'DEVICE_HEALTH',
  about: 'One row for each device.',
  query: (source) => `SELECT
  DEVICE_ID,
  COUNT(*) AS READINGS,
  MAX(READING_TS) AS LAST_READING_TS,
  AVG(TEMPERATURE) AS AVG_TEMPERATURE,
  ${countWhere('TEMPERATURE > 80 OR TEMPERATURE < -10')} AS EXTREME_TEMPERATURE_READINGS,
  ${countWhere('VIBRATION > 50')} AS HIGH_VIBRATION_READINGS,
  ${countWhere('BATTERY_PCT < 20')} AS LOW_BATTERY_READINGS
FROM ${source}
GROUP BY DEVICE_ID`,
}

const facilityHourly: Summary = {
  kind: 'DYNAMIC TABLE',
  suffix: 'FACILITY_HOURLY',
  about: 'One row for each facility and hour.',
  query: (source) => `SELECT
  FACILITY_ID,
  ${utcHour('READING_TS')} AS HOUR_UTC,
  COUNT(*) AS READINGS,
  COUNT(DISTINCT DEVICE_ID) AS DEVICES,
  AVG(TEMPERATURE) AS AVG_TEMPERATURE,
  MIN(TEMPERATURE) AS MIN_TEMPERATURE,
  MAX(TEMPERATURE) AS MAX_TEMPERATURE,
  AVG(HUMIDITY) AS AVG_HUMIDITY,
  MAX(VIBRATION) AS MAX_VIBRATION
FROM ${source}
GROUP BY FACILITY_ID, HOUR_UTC`,
}

const anomalies: Summary = {
  kind: 'VIEW',
  suffix: 'ANOMALIES',
  about: 'Readings that need attention, with a flag for each reason.',
  query: (source) => `SELECT
  EVENT_ID,
  DEVICE_ID,
  FACILITY_ID,
  READING_TS,
  TEMPERATURE,
  VIBRATION,
  BATTERY_PCT,
  COALESCE(TEMPERATURE > 80, FALSE) AS IS_HOT,
  COALESCE(VIBRATION > 50, FALSE) AS IS_SHAKING,
  COALESCE(BATTERY_PCT < 10, FALSE) AS IS_BATTERY_CRITICAL
FROM ${source}
WHERE IS_HOT OR IS_SHAKING OR IS_BATTERY_CRITICAL`,
}

const sessions: Summary = {
  kind: 'DYNAMIC TABLE',
  suffix: 'SESSIONS',
  about: 'One row for each session.',
  query: (source) => `SELECT
  SESSION_ID,
  MAX(USER_ID) AS USER_ID,
  MIN(EVENT_TS) AS STARTED_AT,
  MAX(EVENT_TS) AS ENDED_AT,
  DATEDIFF('second', MIN(EVENT_TS), MAX(EVENT_TS)) AS DURATION_SECONDS,
  COUNT(*) AS EVENTS,
  ${countWhere("EVENT_TYPE = 'page_view'")} AS PAGE_VIEWS
FROM ${source}
WHERE SESSION_ID IS NOT NULL
GROUP BY SESSION_ID`,
}

const pageViewsHourly: Summary = {
  kind: 'DYNAMIC TABLE',
  suffix: 'PAGE_VIEWS_HOURLY',
  about: 'One row for each page and hour.',
  query: (source) => `SELECT
  PAGE_URL,
  ${utcHour('EVENT_TS')} AS HOUR_UTC,
  COUNT(*) AS PAGE_VIEWS,
  COUNT(DISTINCT SESSION_ID) AS SESSIONS,
  COUNT(DISTINCT USER_ID) AS USERS
FROM ${source}
WHERE EVENT_TYPE = 'page_view'
GROUP BY PAGE_URL, HOUR_UTC`,
}

const SESSION_GAP_MINUTES = 30

const sessionsByGap: Summary = {
  kind: 'DYNAMIC TABLE',
  suffix: 'SESSIONS',
  about: `One row for each session: a visitor's events from one source, until a pause of over ${SESSION_GAP_MINUTES} minutes.`,
  query: (source) => `WITH VISITS AS (
  SELECT ID, TYPE, SOURCE, USER_ID, ANONYMOUS_ID, TIMESTAMP AS EVENT_TS, COALESCE(ANONYMOUS_ID, USER_ID) AS VISITOR_ID
  FROM ${source}
),
GAPS AS (
  SELECT *, LAG(EVENT_TS) OVER (PARTITION BY SOURCE, VISITOR_ID ORDER BY EVENT_TS, ID) AS PREVIOUS_TS
  FROM VISITS
),
NUMBERED AS (
  SELECT
    *,
    CASE WHEN USER_ID IS NOT NULL THEN EVENT_TS END AS USER_SEEN_AT,
    SUM(CASE WHEN DATEDIFF('millisecond', PREVIOUS_TS, EVENT_TS) <= ${SESSION_GAP_MINUTES * 60_000} THEN 0 ELSE 1 END) OVER (
      PARTITION BY SOURCE, VISITOR_ID ORDER BY EVENT_TS, ID ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
    ) AS SESSION_NUMBER
  FROM GAPS
)
SELECT
  SOURCE,
  VISITOR_ID,
  SESSION_NUMBER,
  MAX(ANONYMOUS_ID) AS ANONYMOUS_ID,
  MAX_BY(USER_ID, USER_SEEN_AT) AS USER_ID,
  MIN(EVENT_TS) AS STARTED_AT,
  MAX(EVENT_TS) AS ENDED_AT,
  DATEDIFF('second', MIN(EVENT_TS), MAX(EVENT_TS)) AS DURATION_SECONDS,
  COUNT(*) AS EVENTS,
  ${countWhere("TYPE IN ('page', 'screen')")} AS PAGE_VIEWS
FROM NUMBERED
GROUP BY SOURCE, VISITOR_ID, SESSION_NUMBER`,
}

const identities: Summary = {
  kind: 'VIEW',
  suffix: 'IDENTITIES',
  about:
    'One row for each anonymous id that has been seen with a user, or given one by an alias. The latest user counts.',
  query: (source) => `WITH TIES AS (
  SELECT ANONYMOUS_ID, USER_ID, TIMESTAMP AS SEEN_AT FROM ${source} WHERE ANONYMOUS_ID IS NOT NULL
  UNION ALL
  SELECT PREVIOUS_ID, USER_ID, TIMESTAMP FROM ${source} WHERE TYPE = 'alias'
)
SELECT ANONYMOUS_ID, USER_ID, SEEN_AT AS LAST_SEEN_AT
FROM TIES
WHERE USER_ID IS NOT NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY ANONYMOUS_ID ORDER BY SEEN_AT DESC, USER_ID) = 1`,
}

const sensors: Template = {
  tableName: 'SENSOR_READINGS',
  columns: {
    EVENT_ID: 'STRING',
    DEVICE_ID: 'STRING',
    DEVICE_TYPE: 'STRING',
    FACILITY_ID: 'STRING',
    READING_TS: 'TIMESTAMP_TZ',
    TEMPERATURE: 'FLOAT',
    HUMIDITY: 'FLOAT',
    PRESSURE: 'FLOAT',
    VIBRATION: 'FLOAT',
    BATTERY_PCT: 'FLOAT',
    METADATA: 'VARIANT',
  },
  key: 'EVENT_ID',
  time: 'READING_TS',
  evolves: true,
  summaries: [deviceHealth, facilityHourly, anomalies],
}

const clickstream: Template = {
  tableName: 'CLICKSTREAM_EVENTS',
  columns: {
    EVENT_ID: 'STRING',
    EVENT_TYPE: 'STRING',
    EVENT_TS: 'TIMESTAMP_TZ',
    USER_ID: 'STRING',
    SESSION_ID: 'STRING',
    PAGE_URL: 'STRING',
    REFERRER: 'STRING',
    PROPERTIES: 'VARIANT',
  },
  key: 'EVENT_ID',
  time: 'EVENT_TS',
  evolves: true,
  summaries: [sessions, pageViewsHourly],
}

const { name: tableName, columns, key, time } = segmentTable('SEGMENT_EVENTS')
// The collector sends no other columns, and without schema evolution one Dynamic Table is enough to deduplicate.
const segment: Template = { tableName, columns, key, time, evolves: false, summaries: [sessionsByGap, identities] }

export const TEMPLATES = { sensors, clickstream, segment }

export type TemplateName = keyof typeof TEMPLATES

/** Those of the table's template, apart from any that reads a column which the definition no longer has. */
export function summariesOf({ template = '', columns }: TableDesign): Summary[] {
  if (!Object.hasOwn(TEMPLATES, template)) return []
  const { columns: original, summaries } = TEMPLATES[template as TemplateName]
  const gone = Object.keys(original).filter((name) => !columns.some((column) => column.name === name))
  return summaries.filter(
    ({ query }) =>
      !query('')
        .split(/\W+/)
        .some((word) => gone.includes(word)),
  )
}
