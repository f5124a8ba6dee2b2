import assert from 'node:assert/strict'
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { tableOf } from '../support/connections.mjs'
import { range, rejection, until } from '../support/setup.mjs'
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

test('connections that take turns at the dead-letter lock report no problem', BOUNDED, async (t) => {
  const { emulator, dir, open } = await startSharedSpool(t)
  emulator.fault({ ...BAD_ROWS, times: Infinity })
  const [connections, problems] = [range(4).map(() => open()), []]
  // Each round ends before the next begins, so that nobody waits for more than three turns.
  for (const id of range(25)) {
    const refusals = Promise.all(connections.map((each) => rejection(each.table('T').appendRowWithWait({ id }))))
    const timer = setInterval(() => problems.push(...connections.flatMap((each) => each.health().problems)), 5)
    await refusals.finally(() => clearInterval(timer))
  }
  assert.doesNotMatch(problems.map(({ message }) => message).join(), /dead-letter\.lock/)
  assert.equal(readFileSync(join(dir, 'dead-letter.DB.PUBLIC.T.ndjson'), 'utf8').trim().split('\n').length, 100)
})
