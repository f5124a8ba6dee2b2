// Files in a spool's directory that are the user's, or another user's.
import assert from 'node:assert/strict'
import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { outage, rejection } from '../support/setup.mjs'
import { startSharedSpool } from '../support/shared-spool.mjs'
import { BAD_ROWS, BOUNDED, startSpool, unpackFixture } from '../support/spool.mjs'

const NOBODY = 65534
const skip = process.getuid?.() !== 0 && 'needs root'

test('only one digit is a format, and the refusal of a newer one names its file', BOUNDED, async (t) => {
  const { dir, open, drain } = await startSpool(t)
  mkdirSync(dir)
  writeFileSync(join(dir, 'backup.spool20261231'), 'mine')
  await drain()
  writeFileSync(join(dir, 'later.spool3'), '')
  assert.match((await rejection(open())).message, /later\.spool3: it has the newer format 3/)
})

/** A spool that belongs to nobody. `start` runs a connection as that user, and `close` gives the message of its failure. */
async function startUsersSpool(t) {
  const shared = await startSharedSpool(t)
  const { emulator, dir } = shared
  chmodSync(dirname(dir), 0o755)
  mkdirSync(dir, { mode: 0o700 })
  chownSync(dir, NOBODY, NOBODY)
  async function start() {
    const options = { tableName: undefined, properties: emulator.properties, spool: { dir } }
    const { child, nextMessage } = runProgram(t, 'other-user.mjs', options, { args: [String(NOBODY)] })
    await nextMessage()
    const ask = (method) => child.send(method) && nextMessage()
    return { flush: () => ask('waitForFlush'), close: () => ask('close') }
  }
  return { ...shared, start }
}

describe("in another user's directory", { ...BOUNDED, skip, concurrency: true }, () => {
  test('root makes files that the user can open', async (t) => {
    const { emulator, dir, open, start, ids } = await startUsersSpool(t)
    const root = open()
    emulator.fault(BAD_ROWS)
    await rejection(root.table('T').appendRowWithWait({ id: 0 }))
    const end = outage(emulator)
    await root.table('T').appendRowToSpool({ id: 1 })
    await root.close({ waitForFlush: false })
    for (const name of readdirSync(dir)) assert.equal(statSync(join(dir, name)).uid, NOBODY, name)
    end()
    assert.equal(await (await start()).close(), 'done')
    assert.deepEqual([...new Set(ids('T'))], [1])
  })

  test('a lock that cannot be opened fails a flush only if it has rows, and is then named', async (t) => {
    const { dir, start } = await startUsersSpool(t)
    const owner = 'a'.repeat(32)
    writeFileSync(join(dir, `${owner}.lock`), '', { mode: 0o600 })
    const user = await start()
    assert.equal(await user.flush(), 'done')
    writeFileSync(join(dir, `${owner}-0000000001.spool2`), '', { mode: 0o600 })
    assert.match(await user.close(), new RegExp(`${owner}\\.lock: Permission denied.*permissions`))
  })

  test('a spool.db that could not be deleted is deleted once it can be', async (t) => {
    const { dir, start, ids } = await startUsersSpool(t)
    unpackFixture('spool-1.json', dir)
    for (const name of readdirSync(dir)) chownSync(join(dir, name), NOBODY, NOBODY)
    chmodSync(dir, 0o500)
    const user = await start()
    assert.equal(await user.flush(), 'done')
    assert.deepEqual([ids('EVENTS').length, existsSync(join(dir, 'spool.db'))], [3, true])
    chmodSync(dir, 0o700)
    assert.equal(await user.close(), 'done')
    assert.deepEqual([ids('EVENTS').length, existsSync(join(dir, 'spool.db'))], [3, false])
  })
})
