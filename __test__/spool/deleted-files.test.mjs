// Something else deletes a spool's files while they are in use, as a start script that clears "stale" locks does.
import assert from 'node:assert/strict'
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { captureLogs, numbered, outage, range, rejection, until } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BOUNDED, segmentsIn } from '../support/spool.mjs'

const NOW = { waitForFlush: false }

const locksIn = (dir) => readdirSync(dir).filter((name) => name.endsWith('.lock'))
function deleteLocks(dir) {
  for (const name of locksIn(dir)) rmSync(join(dir, name))
}

/** Gives a connection that has read the segments of others, and has tried to send their rows. */
async function startAdopter({ emulator, open }) {
  const adopter = open({ properties: { ...emulator.properties, application: 'adopter' } })
  const isItsAppend = ({ kind, headers }) => kind === 'append' && headers['user-agent'].includes('adopter')
  await until(() => emulator.requests.some(isItsAppend))
  return adopter
}

test('rows that a live owner spools after its segment was adopted are not lost', BOUNDED, async (t) => {
  const shared = await startSharedSpool(t)
  const [end, owner] = [outage(shared.emulator), shared.open()]
  await owner.table('T').appendRowToSpool({ id: 0 })
  deleteLocks(shared.dir)
  // The adopter takes the lock at its start, unless the owner has been quicker to take it again.
  const adopter = shared.open()
  await until(() => locksIn(shared.dir).length >= 2)
  for (const row of numbered(10).slice(1)) await owner.table('T').appendRowToSpool(row)
  await owner.close(NOW)
  end()
  await adopter.close()
  await shared.open().close()
  assert.deepEqual([[...new Set(shared.ids('T'))], segmentsIn(shared.dir)], [range(10), []])
})

test('an idle owner warns of a deleted lock, and takes it again', BOUNDED, async (t) => {
  const [logs, { emulator, dir, open, ids }] = [captureLogs(t), await startSharedSpool(t)]
  const [end, owner] = [outage(emulator), open()]
  await owner.table('T').appendRowToSpool({ id: 0 })
  const locks = locksIn(dir)
  deleteLocks(dir)
  await until(() => logs.some(({ level, message }) => level === 'warn' && message.includes(locks[0])), 5000)
  await open().close({ timeoutMs: 5000 })
  end()
  await owner.close()
  assert.deepEqual([ids('T'), readdirSync(dir)], [[0], []])
})

test('an adopted segment that grows, as it does under an earlier release, is read again', BOUNDED, async (t) => {
  const shared = await startSharedSpool(t)
  const [end, owner] = [outage(shared.emulator), shared.open({ lingerMs: 60_000, maxInFlightRequests: 1 })]
  const versions = []
  for (const row of numbered(4)) {
    await owner.table('T').appendRowToSpool(row)
    versions.push(readFileSync(join(shared.dir, segmentsIn(shared.dir)[0])))
  }
  await owner.close(NOW)
  const path = join(shared.dir, segmentsIn(shared.dir)[0])
  writeFileSync(path, versions[2])
  const adopter = await startAdopter(shared)
  writeFileSync(path, versions[3], { flag: 'r+' })
  end()
  await adopter.close()
  await shared.open().close()
  assert.deepEqual([[...new Set(shared.ids('T'))], segmentsIn(shared.dir)], [range(4), []])
})

test('an append works after the directory of an idle spool was removed', BOUNDED, async (t) => {
  const { dir, open, ids } = await startSharedSpool(t)
  const table = open().table('T')
  await table.appendRowWithWait({ id: 0 })
  rmSync(dir, { recursive: true })
  await table.appendRowWithWait({ id: 1 })
  assert.deepEqual(ids('T'), [0, 1])
})

test('a deleted segment is reported as deleted, and not as damage', BOUNDED, async (t) => {
  const { emulator, dir, open } = await startSharedSpool(t)
  const [end, connection] = [outage(emulator), open()]
  await connection.table('T').appendRowToSpool({ id: 0 })
  const [name] = segmentsIn(dir)
  rmSync(join(dir, name))
  const { errorCode, outcome, message } = await rejection(connection.close())
  end()
  assert.deepEqual([errorCode, outcome], ['SpoolError', 'unknown'])
  assert.ok(message.includes(`${name} was deleted`), message)
})
