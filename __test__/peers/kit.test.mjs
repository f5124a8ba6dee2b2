// DuckDB judges what the queries that `snowfeed init` writes return.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { sensorRows } from '../../examples/sensors/readings.mjs'
import { TWELVE_TABLES } from '../support/kit-tables.mjs'
import { connect, emulate } from '../support/setup.mjs'
import { isInstalled } from './installed.mjs'
import { fullName, quoted, warehouseFor } from './kit-duckdb.mjs'
import { AWKWARD_KEY, AWKWARD_TABLE, awkwardRow, initKit, kitFor } from './kit-statements.mjs'

/** The rows as the emulator stored them. The first reply is lost after the rows landed, so each is there twice. */
async function deliveredTwice(t, { manifest }, rows) {
  const emulator = await emulate(t)
  const [{ name, probeRow }] = manifest.tables
  const [dbName, schemaName, tableName] = name.map(quoted)
  const client = await connect(t, emulator.properties, { dbName, schemaName, tableName })
  const channel = await client.getElasticChannel()
  emulator.fault({ on: 'append', stage: 'after', status: 503, times: 1 })
  await channel.appendRowsWithWait([...rows, probeRow])
  await client.close()
  const stored = emulator.rows(fullName(name))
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

test('the segment template splits sessions at a pause of over 30 minutes, and ties anonymous ids to users', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const events = [
    ['page', '10:00:00Z', 'a1', null],
    ['identify', '15:40:00+05:30', 'a1', 'u9'],
    ['screen', '10:40:00Z', 'a1', 'u1'],
    ['page', '11:10:00.001Z', 'a1', null],
    ['track', '11:10:00.001Z', 'a1', 'u2'],
    ['page', '10:05:00Z', 'a2', null],
    ['track', '10:06:00Z', 'a2', null, { SOURCE: 'api' }],
    ['alias', '10:07:00Z', null, 'u3', { SOURCE: 'api', PREVIOUS_ID: 'a3' }],
  ].map(([TYPE, time, ANONYMOUS_ID, USER_ID, rest], index) => {
    return { ID: `e${index}`, TYPE, TIMESTAMP: `2026-01-31T${time}`, ANONYMOUS_ID, USER_ID, SOURCE: 'web', ...rest }
  })
  const { select } = await loaded(t, await initKit(t, ['--template', 'segment']), events)

  const columns = 'SOURCE, VISITOR_ID, SESSION_NUMBER, USER_ID, DURATION_SECONDS, EVENTS, PAGE_VIEWS'
  assert.deepEqual(await select('_SESSIONS', columns, 'ORDER BY 1, 2, 3'), [
    ['api', 'a2', 1, null, 0, 1, 0],
    ['api', 'u3', 1, 'u3', 0, 1, 0],
    ['web', 'a1', 1, 'u1', 2400, 3, 2],
    ['web', 'a1', 2, 'u2', 0, 2, 1],
    ['web', 'a2', 1, null, 0, 1, 1],
  ])
  assert.deepEqual(await select('_IDENTITIES', 'ANONYMOUS_ID, USER_ID', 'ORDER BY 1'), [
    ['a1', 'u2'],
    ['a3', 'u3'],
  ])
})

test('a table is stale when empty or 5 minutes after its last real row, and only then does the alert log', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const kit = await initKit(t, ['--template', 'sensors'])
  const [row, probe] = await deliveredTwice(t, kit, [...sensorRows(1, 1)])
  const { select, commit, checkAlert } = await warehouseFor(t, kit)
  async function staleAndLogged() {
    await checkAlert()
    const isStale = await select('_READINGS_HEALTH', 'IS_STALE')
    assert.deepEqual(await select('FRESHNESS', 'IS_STALE'), isStale)
    return [...isStale, ...(await select('ALERT_LOG', 'count(*)'))].flat()
  }

  assert.deepEqual(await staleAndLogged(), [true, 1])
  assert.deepEqual(await select('DUPLICATE_RATE', '*'), [[0, 0, 0, 0]])
  await commit([row], 302)
  assert.deepEqual(await staleAndLogged(), [true, 2])
  await commit([probe])
  assert.deepEqual(await staleAndLogged(), [true, 2])
  await commit([row], 270)
  assert.deepEqual(await staleAndLogged(), [false, 2])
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

const NAMES = TWELVE_TABLES.map(({ name }) => name)

test('each of twelve tables is deduplicated by its own key, and has its own row of health', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const kit = await kitFor(t, TWELVE_TABLES)
  const { select, commit, reject } = await warehouseFor(t, kit)
  for (const [index, { name, columns, options }] of TWELVE_TABLES.entries()) {
    const withoutKey = columns.ID.includes('NOT NULL') ? [] : [{ AMOUNT: 0 }, { AMOUNT: 0 }]
    await commit([{ ID: 'a', AMOUNT: -1 }, { ID: 'b', AMOUNT: 100 }, ...withoutKey], 60 * index + 30, name)
    await commit([{ ID: 'a', AMOUNT: index }], 60 * index + 40, name)
    for (let left = index % 3; left > 0; left--) await reject(name)
    if (!options.key) continue
    const { stem } = kit.manifest.tables.find((table) => table.name.join('.') === name)
    assert.deepEqual(await select(`${stem}_DEDUPLICATED`, 'ID, AMOUNT', 'ORDER BY 1'), [
      ['a', index],
      ['b', 100],
      ...withoutKey.map(() => [null, 0]),
    ])
  }
  const health = await select(
    '_HEALTH',
    'TABLE_NAME, SECONDS_SINCE_COMMIT // 60, IS_STALE, REJECTED_ROWS',
    'ORDER BY LAST_COMMIT_AT DESC',
  )
  assert.deepEqual(
    health,
    NAMES.map((name, index) => [name, index, index >= 5, index % 3]),
  )
})

test('the alert tells of each silence once and then daily, and of new rejected rows at most hourly', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const { select, commit, reject, pass, checkAlert } = await warehouseFor(
    t,
    await kitFor(t, TWELVE_TABLES, '--notify', 'a@example.com'),
  )
  const [quiet, faulty] = NAMES
  const silence = `${quiet} is getting no new rows.`
  const rejected = (rows) => `${faulty} has rejected rows: ${rows} in all. Run snowfeed errors to see why.`
  /** Every table but the quiet one gets a row after that time. */
  async function after(minutes) {
    await pass(minutes)
    for (const name of NAMES.slice(1)) await commit([{ ID: 'a' }], 0, name)
    return checkAlert()
  }

  await commit([{ ID: 'a' }], 0, quiet)
  assert.deepEqual(await after(4), [])
  await reject(faulty)
  assert.deepEqual(await after(2), [silence, rejected(1)])
  await reject(faulty)
  assert.deepEqual(await after(5), [])
  assert.deepEqual(await after(60), [rejected(2)])
  assert.deepEqual(await after(120), [])
  // An error can be recorded long after its own time.
  await reject(faulty, 600)
  assert.deepEqual(await after(5), [rejected(3)])
  assert.deepEqual(await after(24 * 60), [silence])
  await commit([{ ID: 'b' }], 0, quiet)
  assert.deepEqual(await after(1), [])
  assert.deepEqual(await after(5), [silence])
  assert.deepEqual(await select('ALERT_LOG', 'TABLE_NAME, PROBLEM, count(*)', 'GROUP BY ALL ORDER BY 1'), [
    [quiet, 'STALE', 3],
    [faulty, 'REJECTED_ROWS', 3],
  ])
})

test('a table that is set never to be stale is not, even when it is empty', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const kit = await kitFor(t, TWELVE_TABLES.slice(0, 2))
  const { select } = await warehouseFor(
    t,
    await kit.withManifest((text) => text.replace(/(?<="staleAfterMinutes": )5/, 'null')),
  )
  assert.deepEqual(await select('_HEALTH', 'IS_STALE', 'ORDER BY TABLE_NAME'), [[false], [true]])
})
