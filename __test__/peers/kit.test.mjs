// Outside judges of the SQL that `snowfeed init` writes: sqlfluff for its syntax, DuckDB for what its queries return.
import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'
import { sensorRows } from '../../examples/sensors/readings.mjs'
import { runCli } from '../support/cli.mjs'
import { connect, emulate, temporaryDirectory } from '../support/setup.mjs'
import { isInstalled, PEERS } from './installed.mjs'
import { rejectedBySqlfluff } from './sqlfluff.mjs'

const STATEMENT = /(?:--[^\n]*\n|"[^"]*"|'(?:[^'\\]|\\.)*'|[^;"'])+;/gs

async function initKit(t, args, sample) {
  const cwd = temporaryDirectory(t)
  const input = sample?.map((row) => JSON.stringify(row)).join('\n')
  const { code, stderr } = await runCli(['init', ...args, ...(sample ? ['--sample', '-'] : [])], { cwd, input })
  assert.equal(code, 0, stderr)
  const read = (name) => readFileSync(join(cwd, 'sql', name), 'utf8')
  const texts = readdirSync(join(cwd, 'sql'))
    .filter((name) => name.endsWith('.sql'))
    .sort()
    .map(read)
  for (const text of texts) assert.equal(text.replace(STATEMENT, ''), '\n', 'all of a file is statements')
  const statements = texts.flatMap((text) => text.match(STATEMENT)).map((sql) => sql.replace(/^(\s|--[^\n]*\n)*/, ''))
  return { statements, manifest: JSON.parse(read('kit.json')) }
}

const AWKWARD_KEY = 'id"; DROP TABLE t; --\n\'\\'
const AWKWARD_TABLE = `"my db's"."select"."é ""v"" \\; -- $$"`
const awkwardRow = (id, order) => ({
  [AWKWARD_KEY]: id,
  order,
  select: 'a',
  current_date: '2026-01-31',
  'seen at': '2026-01-31T12:00:00Z',
  '/* 温度': 1.5,
  total_rows: true,
  nested: { a: [1] },
})

// Snowflake documents each of these, and sqlfluff 4.5 does not know it. The rest of the statement is still checked,
// with a stand-in that sqlfluff knows.
const FALSE_ALARMS = [
  ['GRANT EVOLVE SCHEMA ON TABLE', 'GRANT INSERT ON TABLE'],
  ['GRANT SELECT ERROR TABLE ON TABLE', 'GRANT SELECT ON TABLE'],
  [', CREATE ALERT ON SCHEMA', ' ON SCHEMA'],
  ['GRANT OPERATE, MONITOR ON ALERT', 'GRANT OPERATE, MONITOR ON TASK'],
  // A stage's location is a string, in which a quote is doubled.
  [`'@"my db''s"`, `'@"my dbs"`],
  // A backslash escapes nothing in a quoted name.
  ['\\"', '"'],
]

test('sqlfluff parses every statement, apart from its known false alarms', async (t) => {
  if (!isInstalled(t, 'sqlfluff')) return
  const kits = [
    await initKit(t, ['--template', 'sensors', '--files']),
    await initKit(t, ['--template', 'clickstream', '--files', 'csv']),
    await initKit(t, [], [{ n: 1, at: '2026-01-31 12:00:00' }]),
    await initKit(t, ['--key', AWKWARD_KEY, '--table', AWKWARD_TABLE, '--files'], [awkwardRow(1, 1)]),
  ]
  const statements = [...new Set(kits.flatMap((kit) => kit.statements))]
  const withStandIns = (sql) => FALSE_ALARMS.reduce((text, [known, standIn]) => text.replaceAll(known, standIn), sql)
  const stillFalseAlarms = FALSE_ALARMS.map(([known]) => statements.find((sql) => sql.includes(known)))
  const planted = statements.find((sql) => sql.includes('QUALIFY')).replace('PARTITION BY', 'PARTITION ON')

  const rejected = rejectedBySqlfluff(t, [...statements.map(withStandIns), ...stillFalseAlarms, planted])
  assert.deepEqual(rejected.sort(), [...stillFalseAlarms, planted].sort())
})

const COMMIT_TIME = 'METADATA$ROW_LAST_COMMIT_TIME'
const SNOWFLAKE_ONLY = /SNOWFLAKE\.ACCOUNT_USAGE|INFORMATION_SCHEMA|ERROR_TABLE\(/
const DUCKDB_TYPES = {
  'NUMBER(38, 0)': 'HUGEINT',
  FLOAT: 'DOUBLE',
  TIMESTAMP_TZ: 'TIMESTAMPTZ',
  TIMESTAMP_LTZ: 'TIMESTAMPTZ',
  VARIANT: 'JSON',
}
const quoted = (name) => `"${name.replaceAll('"', '""')}"`

/** Only the DDL around a query is translated: a Dynamic Table becomes a view. The query stays as the kit has it. */
function forDuckDb(sql) {
  const [, table, columns] = /^CREATE TABLE IF NOT EXISTS (.*?)\n\(\n(.*?)\n\)/s.exec(sql) ?? []
  if (table) {
    const typed = columns.replace(/(NUMBER\(38, 0\)|\w+)(?=,?$)/gm, (type) => DUCKDB_TYPES[type] ?? type)
    return `CREATE TABLE ${table} (${typed}, ${COMMIT_TIME} TIMESTAMPTZ)`
  }
  const [, name, query] =
    /^CREATE DYNAMIC TABLE IF NOT EXISTS (.*?)\n {2}TARGET_LAG.*?\nAS\n(.*)/s.exec(sql) ??
    /^CREATE OR REPLACE VIEW (.*?) COPY GRANTS AS\n(.*)/s.exec(sql) ??
    []
  if (name) return SNOWFLAKE_ONLY.test(query) ? undefined : `CREATE VIEW ${name} AS ${query}`
  return sql.startsWith('CREATE SCHEMA') ? sql : undefined
}

async function warehouseFor(t, { statements, manifest }) {
  const { DuckDBInstance } = createRequire(join(PEERS, 'duckdb/'))('@duckdb/node-api')
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })
  const connection = await instance.connect()
  t.after(() => {
    connection.closeSync()
    instance.closeSync()
  })
  const table = manifest.objects.find(({ kind }) => kind === 'TABLE').name
  await connection.run(`SET TimeZone = 'UTC'; ATTACH ':memory:' AS ${quoted(table[0])}; USE ${quoted(table[0])}`)
  await connection.run('CREATE TEMP MACRO CONVERT_TIMEZONE(zone, moment) AS timezone(zone, moment)')
  for (const sql of statements.map(forDuckDb).filter(Boolean)) await connection.run(sql)

  const nameOf = (suffix) =>
    manifest.objects
      .find(({ name }) => name.at(-1).endsWith(suffix))
      .name.map(quoted)
      .join('.')
  const plain = (value) =>
    typeof value === 'bigint' ? Number(value) : value instanceof Date ? value.toISOString() : value
  const select = async (suffix, columns, rest = '') =>
    (await connection.runAndReadAll(`SELECT ${columns} FROM ${nameOf(suffix)} ${rest}`))
      .getRowsJS()
      .map((row) => row.map(plain))

  async function commit(rows, secondsAgo = 0) {
    for (const row of rows) {
      const values = Object.values(row).map((value) =>
        value === null || typeof value === 'string' ? value : JSON.stringify(value),
      )
      const columns = [...Object.keys(row).map(quoted), COMMIT_TIME]
      const marks = [...values.map(() => '?'), `now() - INTERVAL ${secondsAgo} SECOND`]
      await connection.run(`INSERT INTO ${manifest.table} (${columns}) VALUES (${marks})`, values)
    }
  }

  /** Runs the alert's own condition and action. */
  async function checkAlert() {
    const alert = statements.find((sql) => sql.startsWith('CREATE ALERT'))
    const [, condition, action] = /\nIF \(EXISTS \((.*)\)\)\nTHEN (.*)/s.exec(alert)
    if ((await connection.runAndReadAll(condition)).getRows().length > 0) await connection.run(action)
  }
  return { select, commit, checkAlert }
}

/** The rows as the emulator stored them. The first reply is lost after the rows landed, so each is there twice. */
async function deliveredTwice(t, { manifest }, rows) {
  const emulator = await emulate(t)
  const [dbName, schemaName, tableName] = manifest.objects.find(({ kind }) => kind === 'TABLE').name.map(quoted)
  const client = await connect(t, emulator.properties, { dbName, schemaName, tableName })
  const channel = await client.getElasticChannel()
  emulator.fault({ on: 'append', stage: 'after', status: 503, times: 1 })
  await channel.appendRowsWithWait([...rows, manifest.probeRow])
  await client.close()
  const stored = emulator.rows(manifest.table)
  assert.equal(stored.length, 2 * (rows.length + 1))
  return stored
}

async function loaded(t, kit, rows) {
  const warehouse = await warehouseFor(t, kit)
  await warehouse.commit(await deliveredTwice(t, kit, rows))
  return warehouse
}

const reading = (EVENT_ID, DEVICE_ID, time, TEMPERATURE, VIBRATION, BATTERY_PCT) => {
  const FACILITY_ID = DEVICE_ID === 'c' ? 'south' : 'north'
  return { EVENT_ID, DEVICE_ID, FACILITY_ID, READING_TS: `2026-01-31T${time}`, TEMPERATURE, VIBRATION, BATTERY_PCT }
}

test('the sensor summaries and anomalies count each event once, on the right side of each threshold', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const { select } = await loaded(t, await initKit(t, ['--template', 'sensors']), [
    reading('at-limits', 'a', '10:00:00Z', 80, 50, 20),
    reading('at-lower-limits', 'a', '10:59:59Z', -10, 0, 10),
    reading('hot', 'a', '11:00:00Z', 80.5, 0, 90),
    reading('cold', 'b', '16:15:00+05:30', -10.5, 0, 19.5),
    reading('shaking', 'b', '11:30:00Z', 20.5, 50.5, 90),
    reading('flat', 'c', '10:00:00Z', null, null, 9.5),
  ])

  const health =
    'DEVICE_ID, READINGS, round(AVG_TEMPERATURE, 2), EXTREME_TEMPERATURE_READINGS, HIGH_VIBRATION_READINGS, LOW_BATTERY_READINGS'
  assert.deepEqual(await select('DEVICE_HEALTH', health, 'ORDER BY 1'), [
    ['a', 3, 50.17, 1, 0, 1],
    ['b', 2, 5, 1, 1, 1],
    ['c', 1, null, 0, 0, 1],
  ])
  const hourly = 'FACILITY_ID, hour(HOUR_UTC), READINGS, DEVICES, MIN_TEMPERATURE, MAX_TEMPERATURE'
  assert.deepEqual(await select('FACILITY_HOURLY', hourly, 'ORDER BY 1, 2'), [
    ['north', 10, 3, 2, -10.5, 80],
    ['north', 11, 2, 2, 20.5, 80.5],
    ['south', 10, 1, 1, null, null],
  ])
  assert.deepEqual(await select('ANOMALIES', 'EVENT_ID, IS_HOT, IS_SHAKING, IS_BATTERY_CRITICAL', 'ORDER BY 1'), [
    ['flat', false, false, true],
    ['hot', true, false, false],
    ['shaking', false, true, false],
  ])
})

test('deduplication keeps the first arrival of each id and every row without one, and drops the probe', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const rows = [...sensorRows(7, 100)]
  const { select, commit } = await loaded(t, await initKit(t, ['--template', 'sensors']), [
    ...rows,
    { EVENT_ID: null, DEVICE_ID: 'no-id' },
    { DEVICE_ID: 'no-id' },
  ])
  await commit([{ ...rows[0], DEVICE_ID: 'earlier' }], 60)
  await commit([{ ...rows[1], DEVICE_ID: 'later' }])

  const expected = [{ ...rows[0], DEVICE_ID: 'earlier' }, ...rows.slice(1)].map((row) => [row.EVENT_ID, row.DEVICE_ID])
  const kept = await select('DEDUPLICATED', 'EVENT_ID, DEVICE_ID')
  assert.deepEqual(kept.sort(), [...expected, ...Array(4).fill([null, 'no-id'])].sort())
  assert.deepEqual(await select('DUPLICATE_RATE', '*'), [[206, 4, 102, 102 / 206]])
})

test('sessions and hourly page views count each event once', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const events = [
    ['page_view', '10:58:00Z', null, 's1', '/'],
    ['click', '10:59:00Z', 'u1', 's1', '/'],
    ['page_view', '11:01:00Z', 'u1', 's1', '/cart'],
    ['page_view', '10:30:00Z', 'u2', 's2', '/'],
    ['page_view', '10:31:00Z', null, null, '/'],
  ].map(([EVENT_TYPE, time, USER_ID, SESSION_ID, PAGE_URL], index) => {
    return { EVENT_ID: `e${index}`, EVENT_TYPE, EVENT_TS: `2026-01-31T${time}`, USER_ID, SESSION_ID, PAGE_URL }
  })
  const { select } = await loaded(t, await initKit(t, ['--template', 'clickstream']), events)

  assert.deepEqual(
    await select('_SESSIONS', 'SESSION_ID, USER_ID, DURATION_SECONDS, EVENTS, PAGE_VIEWS', 'ORDER BY 1'),
    [
      ['s1', 'u1', 180, 3, 2],
      ['s2', 'u2', 0, 1, 1],
    ],
  )
  assert.deepEqual(
    await select('PAGE_VIEWS_HOURLY', 'PAGE_URL, hour(HOUR_UTC), PAGE_VIEWS, SESSIONS, USERS', 'ORDER BY 1'),
    [
      ['/', 10, 3, 2, 1],
      ['/cart', 11, 1, 1, 1],
    ],
  )
})

test('a table is stale when empty or 300 s after its last real row, and only then does the alert log', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const kit = await initKit(t, ['--template', 'sensors'])
  const [row, probe] = await deliveredTwice(t, kit, [...sensorRows(1, 1)])
  const { select, commit, checkAlert } = await warehouseFor(t, kit)
  async function staleAndLogged() {
    await checkAlert()
    return [...(await select('FRESHNESS', 'IS_STALE')), ...(await select('STALE_LOG', 'count(*)'))].flat()
  }

  assert.deepEqual(await staleAndLogged(), [true, 1])
  assert.deepEqual(await select('DUPLICATE_RATE', '*'), [[0, 0, 0, 0]])
  await commit([row], 302)
  assert.deepEqual(await staleAndLogged(), [true, 2])
  await commit([probe])
  assert.deepEqual(await staleAndLogged(), [true, 3])
  await commit([row], 270)
  assert.deepEqual(await staleAndLogged(), [false, 3])
})

test('a kit from a sample with awkward names and a numeric id deduplicates too', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const rows = [awkwardRow(1, 10), awkwardRow(2, 20), awkwardRow(null, 30)]
  const { select } = await loaded(t, await initKit(t, ['--key', AWKWARD_KEY, '--table', AWKWARD_TABLE], rows), rows)

  assert.deepEqual(await select('DEDUPLICATED', `${quoted(AWKWARD_KEY)}, "ORDER"`, 'ORDER BY 2'), [
    [1, 10],
    [2, 20],
    [null, 30],
    [null, 30],
  ])
  assert.deepEqual(await select('DUPLICATE_RATE', '*'), [[6, 2, 2, 2 / 6]])
  assert.deepEqual(await select('FRESHNESS', 'IS_STALE'), [[false]])
})
