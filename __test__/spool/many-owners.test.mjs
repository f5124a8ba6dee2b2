// More owners have gone, and left rows, than the process has file descriptors.
import assert from 'node:assert/strict'
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { SCHEMA, tableOf } from '../support/connections.mjs'
import { outage, range, until } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BOUNDED, segmentsIn } from '../support/spool.mjs'

const OWNERS_PER_TABLE = 70
const FEW_DESCRIPTORS = ['sh', '-c', 'ulimit -n 64 && exec "$@"', 'sh']
const skip = process.platform === 'win32' && 'needs ulimit'

/** Each owner has one row. Those of the first table come first by name. */
async function leaveOwners({ emulator, dir, open }, tables) {
  const [end, segments] = [outage(emulator), []]
  for (const table of tables) {
    const connection = open()
    await connection.table(table).appendRowToSpool({ id: 0 })
    await connection.close({ waitForFlush: false })
    segments.push(...Array(OWNERS_PER_TABLE).fill(readFileSync(join(dir, segmentsIn(dir)[0]))))
    for (const name of readdirSync(dir)) rmSync(join(dir, name))
  }
  for (const [index, bytes] of segments.entries()) {
    const owner = index.toString(16).padStart(32, '0')
    writeFileSync(join(dir, `${owner}.lock`), '')
    writeFileSync(join(dir, `${owner}-0000000001.spool2`), bytes)
  }
  return end
}

test("a stuck table's owners keep no others waiting, and a close waits for all", { ...BOUNDED, skip }, async (t) => {
  const shared = await startSharedSpool(t)
  const { emulator, dir, ids } = shared
  const endOutage = await leaveOwners(shared, ['STUCK', 'HEALTHY'])
  const when = (request) => tableOf(request) === 'STUCK'
  const mend = emulator.fault({ status: 503, times: Infinity, when })
  endOutage()
  const options = { ...SCHEMA, tableName: undefined, properties: emulator.properties, spool: { dir } }
  const worker = runProgram(t, 'spool-worker.mjs', { ...options, maxInFlightRequests: 4 }, { through: FEW_DESCRIPTORS })
  await worker.nextMessage()
  await until(() => ids('HEALTHY').length >= OWNERS_PER_TABLE, 15_000)
  mend()
  worker.child.send(['close'])
  await worker.nextMessage()
  assert.deepEqual([ids('STUCK').length, ids('HEALTHY').length], range(2).fill(OWNERS_PER_TABLE))
  assert.deepEqual(readdirSync(dir), [])
})

test('rows of many owners outlive an adopter that could not send them', BOUNDED, async (t) => {
  const shared = await startSharedSpool(t)
  const endOutage = await leaveOwners(shared, ['T'])
  const adopter = shared.open()
  await until(() => readdirSync(shared.dir).length < OWNERS_PER_TABLE + 10, 5000)
  await adopter.close({ waitForFlush: false })
  endOutage()
  await shared.open().close()
  assert.ok(shared.ids('T').length >= OWNERS_PER_TABLE)
  assert.deepEqual(readdirSync(shared.dir), [])
})
