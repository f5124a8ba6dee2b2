// Tables share segments, so a few rows that cannot be sent could pin everything that was written around them.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openConnection, tableOf } from '../support/connections.mjs'
import { MIB, range, until } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BOUNDED, bulky, bytesIn, FLUSH_MS, startSpool } from '../support/spool.mjs'

const maxBytes = 2 * MIB
const ROUNDS = 200
const MISSING = { status: 404, body: { code: 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED' } }

test("a stuck table's few rows do not pin the space of delivered ones, and outlast a restart", BOUNDED, async (t) => {
  const { emulator, dir, open, ids } = await startSharedSpool(t, { maxBytes })
  const end = emulator.fault({ ...MISSING, when: ({ path }) => path.includes('STUCK'), times: Infinity })
  const connection = open()
  const [stuck, healthy] = [connection.table('STUCK'), connection.table('HEALTHY')]
  // Five times the spool's size passes through it, with a stuck row in every sync.
  for (const id of range(ROUNDS)) {
    await healthy.waitForCapacity(FLUSH_MS)
    await Promise.all([healthy.appendRowWithWait(bulky(id, 50_000)), stuck.appendRowToSpool({ id })])
    assert.ok(bytesIn(dir) < 2 * maxBytes, `The spool takes ${bytesIn(dir)} bytes after ${id} rows`)
  }
  await connection.close({ waitForFlush: false })
  end()
  await open().close({ timeoutMs: FLUSH_MS })
  assert.deepEqual([[...new Set(ids('STUCK'))], ids('HEALTHY')], [range(ROUNDS), range(ROUNDS)])
})

test('adopting more than the limit for a stuck table leaves the others their room', BOUNDED, async (t) => {
  const { emulator, options, ids } = await startSpool(t, { maxBytes: 2 ** 20 })
  emulator.fault({ ...MISSING, times: Infinity, when: (request) => tableOf(request) === 'MISSING' })
  const workers = [openConnection(t, options), openConnection(t, options)]
  for (const worker of workers) {
    for (let id = 0; id < 30; id++) await worker.table('DB.PUBLIC.MISSING').appendRowToSpool(bulky(id, 20_000))
  }
  await Promise.all(workers.map((worker) => worker.close({ waitForFlush: false })))
  const heir = openConnection(t, options)
  await until(() => heir.getStats().spooledBytes > 2 ** 20)
  await heir.table('DB.PUBLIC.EVENTS').appendRowWithWait({ id: 0 })
  assert.deepEqual(ids(), [0])
})
