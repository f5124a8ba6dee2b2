// What many tables append in one turn must not cost one of them its room, its progress or its health.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { metricsText } from 'snowfeed'
import { BOUNDED, startConnection, startMockedConnection, tableNames } from '../support/connections.mjs'
import { MIB, padded, range, until } from '../support/setup.mjs'

const NAMES = tableNames(300)
const never = () => new Promise(() => {})
const appendToAll = (connection, row) => NAMES.map((name) => connection.table(name).appendRow(row))

/** Gives the rendered text time to arrive, so that the budget has its true size. */
function appendUntilFull(append) {
  const pause = new Int32Array(new SharedArrayBuffer(4))
  assert.throws(
    () => {
      for (let id = 0; ; id++) {
        append(id)
        if (id % 20 === 0) Atomics.wait(pause, 0, 0, 1)
      }
    },
    { errorCode: 'ReceiverSaturated' },
  )
}

test('a stuck table whose rows are far larger than their estimate leaves the others room', BOUNDED, async (t) => {
  const { connection, service, ids } = await startMockedConnection(t, { maxBufferedBytes: 8 * MIB })
  service.answer = (table) => (table === 'STUCK' ? never() : undefined)
  appendToAll(connection, { id: 0 })
  appendUntilFull((id) => connection.table('STUCK').appendRow({ id, text: '語'.repeat(1000) }))
  await until(() => ids('T0').length === 1)
  assert.ok(connection.getStats().bufferedBytes <= 8 * MIB)
  await connection.table('OTHER').appendRowWithWait({ id: 1 })
})

test('a loop that never yields makes progress after a row to each of many tables', BOUNDED, async (t) => {
  const { connection } = await startConnection(t, { maxBufferedBytes: 64 * MIB })
  appendToAll(connection, { id: 0 })
  for (const id of range(1000)) connection.table('T0').appendRow(padded(id))
  // The emulator needs this event loop, and `getStats` would hand the rows over, so the metrics are the evidence.
  const bytesAppended = () => Number(/^snowfeed_bytes_appended_total.* (\d+)$/m.exec(metricsText())[1])
  for (const end = Date.now() + 30_000; bytesAppended() < 800_000; ) assert.ok(Date.now() < end)
})

test('room that is set aside for appends does not pass for a full buffer', BOUNDED, async (t) => {
  const { connection, service } = await startMockedConnection(t, { maxBufferedBytes: 4 * MIB })
  for (const name of NAMES) await connection.table(name).appendRowWithWait(padded(0, 64_000))
  service.answer = never
  appendToAll(connection, { id: 1 })
  assert.deepEqual(connection.health().problems, [])
  for (const name of NAMES) connection.table(name).appendRow(padded(2, 10))
  await connection.table('T0').waitForCapacity({ timeoutMs: 0 })
})
