// A disk that fails some reads, and then recovers.
import assert from 'node:assert/strict'
import { readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { canPreload, compilePreload } from '../support/preload.mjs'
import { outage, range, temporaryDirectory, until } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BOUNDED, bulky } from '../support/spool.mjs'

const skip = !canPreload() && 'needs Linux and gcc'
const PROBLEM = /\.spool2: .*may be failing/.source
const rows = range(20).map((id) => bulky(id))

function badDisk(t) {
  const dir = temporaryDirectory(t)
  const env = { LD_PRELOAD: compilePreload('bad-blocks', dir), BAD_BLOCKS: join(dir, 'bad') }
  writeFileSync(env.BAD_BLOCKS, '')
  return { env, recover: () => rmSync(env.BAD_BLOCKS) }
}

describe('rows that cannot be read wait for the disk', { ...BOUNDED, skip, concurrency: true }, () => {
  test('and let the later rows of their table pass', async (t) => {
    const [{ dir, startWorker, ids }, disk] = [await startSharedSpool(t), badDisk(t)]
    const worker = await startWorker({ maxInFlight: 1 }, disk.env)
    await worker.ask('spool', 'T', rows)
    await worker.ask('awaitProblem', PROBLEM)
    await worker.ask('spool', 'T', [{ id: 20 }])
    await until(() => ids('T').length > 0, 10_000)
    assert.deepEqual(ids('T'), [20])

    disk.recover()
    await worker.ask('close')
    assert.deepEqual([ids('T'), readdirSync(dir)], [range(21), []])
  })

  test('and let other files be adopted', async (t) => {
    const [{ emulator, dir, open, startWorker, ids }, disk] = [await startSharedSpool(t), badDisk(t)]
    const [end, first, second] = [outage(emulator), open(), open()]
    await Promise.all([first.table('T').appendRowsToSpool(rows), second.table('T').appendRowToSpool({ id: 20 })])
    await Promise.all([first, second].map((connection) => connection.close({ waitForFlush: false })))
    end()
    const worker = await startWorker({}, disk.env)
    await worker.ask('awaitProblem', PROBLEM)
    await until(() => ids('T').length > 0, 10_000)
    assert.deepEqual(ids('T'), [20])

    disk.recover()
    await worker.ask('close')
    assert.deepEqual([ids('T'), readdirSync(dir)], [range(21), []])
  })
})
