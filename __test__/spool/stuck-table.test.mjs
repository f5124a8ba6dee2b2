// Tables share segments, so a few rows that cannot be sent could pin everything that was written around them.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { MIB, range } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BOUNDED, bulky, bytesIn, FLUSH_MS } from '../support/spool.mjs'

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
