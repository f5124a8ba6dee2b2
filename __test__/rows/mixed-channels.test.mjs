// All of a connection's channels share one chunk, and no row may reach another's table. Set SEED to explore.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setImmediate as nextTurn } from 'node:timers/promises'
import fc from 'fast-check'
import { BOUNDED, startConnection, tableNames } from '../support/connections.mjs'
import { MIB, outage, range, watch } from '../support/setup.mjs'

const seed = Number(process.env.SEED ?? 20_250_101)
const TABLES = 24
const NAMED_TABLES = 3

/** Tables use the same key names in different orders, so a key id means something else in each. */
function rowOf(table, id, { text, bytes }) {
  const entries = range(2 + (table % 4)).map((column) => [`c${(table + column) % 5}`, `${text}${table}`])
  return { ...Object.fromEntries(entries), id, pad: 'x'.repeat(bytes) }
}

const step = fc.record({
  kind: fc.constantFrom('rows', 'rows', 'rows', 'json', 'refused', 'fromGetter', 'sweep', 'flush', 'stats', 'turn'),
  table: fc.nat(TABLES - 1),
  other: fc.nat(TABLES - 1),
  count: fc.integer({ min: 1, max: 5 }),
  text: fc.constantFrom('a', 'a', 'a', 'é"\n', '語😀'),
  bytes: fc.constantFrom(0, 10, 2000, 6000),
})

test('rows that are appended to many channels in any order each reach their own table', BOUNDED, async (t) => {
  const { connection, emulator } = await startConnection(t)
  const names = tableNames(TABLES)
  const open = async (name, table) =>
    table < NAMED_TABLES ? (await connection.openChannel(name, { name: 'c' })).channel : connection.table(name)
  const channels = await Promise.all(names.map(open))
  const expected = names.map(() => [])
  let lastId = 0
  function append(table, shape, count = 1, dress = (row) => row) {
    const rows = range(count).map(() => rowOf(table, ++lastId, shape))
    // What a getter appends comes after the rows that it is part of.
    expected[table].push(...rows.map((row) => JSON.stringify(row)))
    const offsets = table < NAMED_TABLES ? [`${rows[0].id}`, `${lastId}`] : []
    channels[table].appendRows(rows.map(dress), ...offsets)
  }
  const actions = {
    rows: (it) => append(it.table, it, it.count),
    json(it) {
      const table = Math.max(it.table, NAMED_TABLES)
      const json = JSON.stringify(rowOf(table, ++lastId, it))
      expected[table].push(json)
      channels[table].appendJsonWithWait(json)
    },
    refused(it) {
      const rows = [rowOf(it.table, 0, it), { [`new${++lastId}`]: 1, date: new Date(Number.NaN) }]
      assert.throws(() => channels[it.table].appendRows(rows), { errorCode: 'InvalidArgument' })
    },
    fromGetter(it) {
      const appendOnRead = (row) => ({
        toJSON() {
          append(it.other, it)
          return row
        },
      })
      append(it.table, it, it.count, appendOnRead)
    },
    // This fills several chunks between two hand-overs.
    sweep(it) {
      for (const index of range(TABLES * it.count)) append((it.table + index) % TABLES, it)
    },
    flush: (it) => channels[it.table].initiateFlush(),
    stats: () => assert.equal(connection.getStats().rowsAppended, expected.flat().length),
    turn: () => nextTurn(),
  }
  for (const it of fc.sample(step, { seed, numRuns: 800 })) await actions[it.kind](it)
  await connection.waitForFlush()

  for (const [table, name] of names.entries()) {
    const lines = emulator.rows(name, { raw: true })
    // Only a Named channel keeps the order.
    if (table < NAMED_TABLES) assert.deepEqual(lines, expected[table], name)
    else assert.deepEqual(lines.sort(), expected[table].sort(), name)
  }
  assert.equal(connection.getStats().bufferedBytes, 0)
})

test("a row is measured exactly when an earlier chunk named its keys, among other tables' rows", async (t) => {
  const { connection, emulator } = await startConnection(t)
  const channels = tableNames(TABLES).map((name) => connection.table(name))
  const key = 'é'.repeat(100)
  const rowOfSize = (bytes) => ({ [key]: 'x'.repeat(bytes - Buffer.byteLength(JSON.stringify({ [key]: '' }))) })
  for (const channel of channels) channel.appendRow(rowOfSize(6000))
  assert.throws(() => channels[1].appendRow(rowOfSize(15 * MIB + 1)), { message: /15 MiB/ })
  channels[2].appendRow(rowOfSize(15 * MIB))
  await connection.waitForFlush()
  const sizes = (name) => emulator.rows(name, { raw: true }).map((line) => Buffer.byteLength(line))
  assert.deepEqual([sizes('T1'), sizes('T2').sort()], [[6000], [15 * MIB, 6000]])
})

test('a flush that a getter starts waits for the row that it appended to another table', async (t) => {
  const { connection, emulator } = await startConnection(t)
  const endOutage = outage(emulator)
  let flush
  connection.table('A').appendRow({
    get id() {
      connection.table('B').appendRow({ id: 1 })
      flush = connection.table('B').waitForFlush()
      return 0
    },
  })
  const watched = watch(flush)
  await nextTurn()
  assert.equal(watched.state, 'pending')
  endOutage()
  await flush
  assert.deepEqual(emulator.rows('B'), [{ id: 1 }])
})
