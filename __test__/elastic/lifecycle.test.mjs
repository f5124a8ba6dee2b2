import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { startMock } from '../support/mock.mjs'
import { numbered, range } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'
import { FLUSH_MS, spoolAll, startSpool } from '../support/spool.mjs'

const WORKERS = sized(10, 50)
const CLIENTS = sized(250, 1000)

test(`each of ${WORKERS} terminated Workers frees the spool for the next, and loses no synced row`, async (t) => {
  const { options, drain, ids } = await startSpool(t)
  const { code, stdout, stderr } = await runProgram(t, 'spool-workers.mjs', options, { args: [WORKERS] }).exited
  assert.equal(code, 0, stderr)
  assert.doesNotMatch(stderr, /panic/)
  await drain()
  const landed = new Set(ids())
  assert.deepEqual(
    JSON.parse(stdout).filter((id) => !landed.has(id)),
    [],
  )
})

test('a dozen clients work side by side, and one that is stuck holds up no other', async (t) => {
  const { emulator, dir, open } = await startSpool(t)
  emulator.fault({ hang: true, when: (request) => request.path.includes('STUCK'), times: Infinity })
  const names = ['STUCK', ...range(11).map((index) => `TABLE_${index}`)]
  const rowsOf = (name) => numbered(50).map((row) => ({ ...row, name }))
  const [, ...healthy] = await Promise.all(
    names.map(async (name) => {
      const { client, channel } = await open({ tableName: name, spool: { dir: join(dir, name) } })
      await spoolAll(channel, rowsOf(name))
      return client
    }),
  )
  await Promise.all(healthy.map((client) => client.close({ timeoutMs: FLUSH_MS })))
  for (const name of names.slice(1)) {
    assert.deepEqual(
      emulator.rows(name).sort((a, b) => a.id - b.id),
      rowsOf(name),
    )
  }
})

const skip = !existsSync('/proc/self/task') && 'needs /proc'

test(`${CLIENTS} clients leave no threads, sockets or memory behind`, { skip }, async (t) => {
  const { properties } = await startMock(t)
  const { options } = await startSpool(t)
  const run = { args: [CLIENTS], execArgv: ['--expose-gc', '--max-semi-space-size=1'] }
  const { code, stdout, stderr } = await runProgram(t, 'churn.mjs', { ...options, properties }, run).exited
  assert.equal(code, 0, stderr)
  t.diagnostic(stdout.trim())
  const { samples, atRest } = JSON.parse(stdout)
  const [, early, ...later] = samples
  assert.ok(early.diskThreads > 0 && atRest.diskThreads === 0, `The disk's threads stayed: ${stdout}`)
  // Three fifths of the clients follow the early sample, and every tenth had a spool.
  for (const [name, slack] of Object.entries({ threads: 2, descriptors: 2, heap: 600_000, rss: 12e6 })) {
    assert.ok(Math.max(...later.map((sample) => sample[name])) - early[name] <= slack, `${name} grew: ${stdout}`)
  }
})
