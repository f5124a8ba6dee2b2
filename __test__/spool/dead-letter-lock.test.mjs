import assert from 'node:assert/strict'
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { tableOf } from '../support/connections.mjs'
import { rejection, until } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BAD_ROWS, BOUNDED } from '../support/spool.mjs'

const skip = spawnSync('flock', ['--version']).status !== 0 && 'needs flock'

test('only refused rows wait for a process that holds the dead-letter lock', { ...BOUNDED, skip }, async (t) => {
  let holder
  // Registered first, so that a spool that waits for the lock can close.
  t.after(() => holder.stdin.end())
  const { emulator, dir, open, ids } = await startSharedSpool(t)
  const connection = open()
  holder = spawn('flock', [join(dir, 'dead-letter.lock'), 'sh', '-c', 'echo held && cat'])
  await once(holder.stdout, 'data')
  emulator.fault({ ...BAD_ROWS, times: Infinity, when: (request) => tableOf(request) === 'BAD' })
  await connection.table('BAD').appendRowToSpool({ id: 0 })
  await until(() => connection.health().problems.some(({ message }) => /holds dead-letter\.lock/.test(message)), 10_000)
  await connection.table('HEALTHY').appendRowWithWait({ id: 1 })
  assert.equal((await rejection(connection.close({ timeoutMs: 10 }))).outcome, 'spooled')

  holder.stdin.end()
  assert.match((await rejection(open().close())).message, /1 row was moved/)
  const refused = readFileSync(join(dir, 'dead-letter.DB.PUBLIC.BAD.ndjson'), 'utf8')
  assert.deepEqual([refused, ids('HEALTHY')], ['{"id":0}\n', [1]])
})
