import assert from 'node:assert/strict'
import { test } from 'node:test'
import { metricsText } from 'snowfeed'
import { MISSING_TABLE, startConnection, tableNames } from '../support/connections.mjs'
import { samples } from '../support/metrics.mjs'
import { numbered, rejection, start } from '../support/setup.mjs'

const ROW_COUNTERS = ['rows_acknowledged_total', 'rows_appended_total', 'rows_failed_total', 'rows_rejected_total']

/** The values above zero of one metric, by table. */
const byTable = (metric) =>
  Object.fromEntries(samples().flatMap(({ name, table, value }) => (name === metric && value ? [[table, value]] : [])))

test('rows are counted by table, and getStats gives the sums', async (t) => {
  const { connection, emulator } = await startConnection(t, { clientName: 'shop' })
  await connection.table('clicks').appendRowsWithWait(numbered(3))
  emulator.fault(MISSING_TABLE)
  await rejection(connection.table('RAW.ORDERS').appendRowsWithWait(numbered(2)))

  assert.deepEqual(byTable('rows_appended_total'), { 'DB.PUBLIC.CLICKS': 3, 'DB.RAW.ORDERS': 2 })
  assert.deepEqual(byTable('rows_acknowledged_total'), { 'DB.PUBLIC.CLICKS': 3 })
  assert.deepEqual(byTable('rows_failed_total'), { 'DB.RAW.ORDERS': 2 })
  assert.deepEqual(new Set(samples().map(({ client }) => client)), new Set(['shop']))
  const { rowsAppended, rowsAcknowledged, rowsFailed } = connection.getStats()
  assert.deepEqual([rowsAppended, rowsAcknowledged, rowsFailed], [5, 3, 2])
})

test("a table's Named channels count in its series, and a custom pipe has its own", async (t) => {
  const { connection } = await startConnection(t)
  const { channel } = await connection.openChannel('ORDERS', { name: 'EU' })
  await channel.appendRowWithWait({ id: 0 }, '0')
  await connection.table('ORDERS').appendRowWithWait({ id: 1 })
  await connection.table('ORDERS', { pipeName: 'CUSTOM' }).appendRowWithWait({ id: 2 })
  assert.deepEqual(byTable('rows_acknowledged_total'), { 'DB.PUBLIC.ORDERS': 2, 'DB.PUBLIC.CUSTOM': 1 })
})

test('tables whose names differ only in case or need quotes get valid series of their own', async (t) => {
  const { connection } = await startConnection(t)
  for (const name of ['T', '"t"', '"a\\""b"']) await connection.table(name).appendRowWithWait({ id: 0 })
  assert.deepEqual(Object.values(byTable('rows_acknowledged_total')), [1, 1, 1])
})

test('each further table adds only the four row counters, and all go at close', async (t) => {
  const { connection } = await startConnection(t)
  const appendTo = (names) => Promise.all(names.map((name) => connection.table(name).appendRowWithWait({ id: 0 })))
  await appendTo(tableNames(1))
  const seriesOfOne = samples().length
  await appendTo(tableNames(200))

  assert.equal(samples().length, seriesOfOne + 4 * 199)
  const labelled = samples().filter(({ table }) => table !== undefined)
  assert.deepEqual([...new Set(labelled.map(({ name }) => name))].sort(), ROW_COUNTERS)
  await connection.close()
  assert.deepEqual(samples(), [])
})

test('a table client beside a connection has no table label, and each metric is declared once', async (t) => {
  const { connection } = await startConnection(t)
  const { channel } = await start(t, { clientName: 'single' })
  await Promise.all([channel, connection.table('EVENTS')].map((each) => each.appendRowWithWait({ id: 0 })))
  const ofClient = samples().filter(({ client }) => client === 'single')
  assert.deepEqual(new Set(ofClient.map(({ table }) => table)), new Set([undefined]))
  const declarations = metricsText().match(/^# TYPE \S+/gm)
  assert.deepEqual(declarations, [...new Set(declarations)])
})
