import assert from 'node:assert/strict'
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { openConnection } from '../support/connections.mjs'
import { numbered, outage, range, rejection } from '../support/setup.mjs'
import { BAD_ROWS, BOUNDED, segmentsIn, startSpool } from '../support/spool.mjs'

async function assertRefused(opening, ...mentions) {
  const error = await rejection(opening)
  assert.equal(error.errorCode, 'SpoolError', error.message)
  for (const text of mentions) assert.ok(error.message.includes(text), error.message)
}

describe('a spool directory', { ...BOUNDED, concurrency: true }, () => {
  test('has one owner among processes, until that one is killed', async (t) => {
    const { emulator, dir, options, open, drain, ids } = await startSpool(t)
    const end = outage(emulator)
    const { child, nextMessage, exited } = runProgram(t, 'spool.mjs', options, { args: ['hold'] })
    await nextMessage()
    await assertRefused(open(), dir)
    child.kill('SIGKILL')
    await exited
    end()
    await drain()
    assert.deepEqual(ids(), range(10))
  })

  test('has one owner within a process, and a refused rival does not free it', async (t) => {
    const { dir, options, open, ids } = await startSpool(t)
    const { client, channel } = await open()
    await assertRefused(open(), dir)
    await assertRefused(open({ spool: { dir: `${dir}/../spool/` } }))
    const outsider = await runProgram(t, 'spool.mjs', options, { args: ['synced'] }).exited
    assert.match(outsider.stderr, /SpoolError/)
    await channel.appendRowWithWait({ id: 0 })
    await client.close()
    await open()
    assert.deepEqual(ids(), [0])
  })

  for (const other of [{ tableName: 'OTHER' }, { schemaName: 'OTHER' }, { dbName: 'OTHER' }]) {
    test(`is not replayed into ${JSON.stringify(other)}, and keeps its rows`, async (t) => {
      const { emulator, leave, open, drain, ids } = await startSpool(t)
      await leave(numbered(3))
      await assertRefused(open(other), 'EVENTS', 'OTHER')
      assert.ok(emulator.requests.every((request) => request.kind !== 'append' || !request.path.includes('OTHER')))
      await drain()
      assert.deepEqual(ids(), range(3))
    })
  }

  test('is not replayed into the same table at another account URL', async (t) => {
    const { emulator, leave, open } = await startSpool(t)
    await leave(numbered(3))
    await assertRefused(
      open({ properties: { ...emulator.properties, url: emulator.url.replace('127.0.0.1', 'localhost') } }),
    )
  })

  test('is private to its user, and holds no credentials', { skip: process.platform === 'win32' }, async (t) => {
    const { emulator, dir, open } = await startSpool(t)
    const { channel } = await open()
    emulator.fault(BAD_ROWS)
    await rejection(channel.appendRowWithWait({ id: 0 }))
    outage(emulator)
    await channel.appendRowToSpool({ id: 1 })
    const files = readdirSync(dir).map((name) => join(dir, name))
    assert.ok(files.length >= 3)
    const secret = emulator.properties.private_key.split('\n')[1]
    for (const path of [dir, ...files]) {
      assert.equal((statSync(path, { throwIfNoEntry: false })?.mode ?? 0) & 0o077, 0, path)
    }
    for (const name of segmentsIn(dir)) assert.ok(!readFileSync(join(dir, name)).includes(secret), name)
  })

  test('may be nested, and have any characters in its name', async (t) => {
    const { emulator, dir, open } = await startSpool(t)
    outage(emulator)
    const odd = join(dir, 'a', "é %41 #x 'y'")
    const { channel } = await open({ spool: { dir: odd } })
    await channel.appendRowToSpool({ id: 0 })
    assert.equal(segmentsIn(odd).length, 1)
  })

  test('that is a file is refused, and the file is untouched', async (t) => {
    const { dir, open } = await startSpool(t)
    writeFileSync(dir, 'mine')
    await assertRefused(open(), dir)
    assert.equal(readFileSync(dir, 'utf8'), 'mine')
  })

  test('of a later format is refused, and left as it is', async (t) => {
    const { dir, leave, open } = await startSpool(t)
    await leave(numbered(3))
    const later = 'from-the-future-0.spool3'
    writeFileSync(join(dir, later), 'laid out differently')
    const contents = () => [later, ...segmentsIn(dir)].map((name) => readFileSync(join(dir, name)))
    const before = contents()
    await assertRefused(open(), dir)
    assert.deepEqual(contents(), before)
  })

  test('needs sound options', async (t) => {
    const { dir, open } = await startSpool(t)
    for (const spool of [dir, {}, { dir: '' }, { dir: 7 }, { dir, maxBytes: 0 }, { dir, maxBytes: '1GB' }]) {
      const error = await rejection(open({ spool }))
      assert.equal(error.errorCode, 'ConfigError', JSON.stringify(spool))
      assert.match(error.message, /spool/)
    }
  })
})

test(
  "a running client sends what a connection left in its directory, and leaves other tables' rows",
  BOUNDED,
  async (t) => {
    const { emulator, open, options, ids } = await startSpool(t)
    const end = outage(emulator)
    const [own, other] = [openConnection(t, options), openConnection(t, options)]
    await own.table('DB.PUBLIC.EVENTS').appendRowToSpool({ id: 0 })
    await other.table('DB.PUBLIC.OTHER').appendRowToSpool({ id: 1 })
    const { client } = await open()
    await Promise.all([own, other].map((connection) => connection.close({ waitForFlush: false })))
    end()
    await client.waitForFlush()
    assert.deepEqual([ids(), client.health().problems.map(({ errorCode }) => errorCode)], [[0], ['SpoolError']])
    await client.close()
    await openConnection(t, options).close()
    assert.ok(emulator.rows('OTHER').length > 0)
  },
)
