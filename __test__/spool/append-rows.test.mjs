import assert from 'node:assert/strict'
import { dirname } from 'node:path'
import { describe, test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { MIB, numbered, outage, range, start, thrown } from '../support/setup.mjs'
import { noSmallDisk, onSmallDisk } from '../support/small-disk.mjs'
import { BOUNDED, bulkyGroups, FLUSH_MS, startSpool } from '../support/spool.mjs'

describe('appendRowsToSpool', { ...BOUNDED, concurrency: true }, () => {
  test('resolves in an outage, once every row of a large batch would survive SIGKILL', async (t) => {
    const { emulator, options, drain, ids } = await startSpool(t)
    const end = outage(emulator)
    const { code, stderr } = await runProgram(t, 'spool.mjs', options, { args: ['batchThenKilled'] }).exited
    assert.equal(code, 'SIGKILL', stderr)
    end()
    await drain()
    assert.deepEqual(ids(), range(600))
  })

  test('needs a spool, and an array with rows in it', async (t) => {
    const { channel } = await (await startSpool(t)).open()
    for (const rows of [[], undefined, 'rows', { id: 0 }, new Array(1)]) {
      assert.equal(thrown(() => channel.appendRowsToSpool(rows)).errorCode, 'InvalidArgument')
    }
    const plain = await start(t)
    const error = thrown(() => plain.channel.appendRowsToSpool(numbered(2)))
    assert.equal(error.errorCode, 'ConfigError')
    assert.match(error.message, /spool/)
  })

  test('takes no row of a batch that would pass maxBytes', async (t) => {
    const { emulator, open, ids } = await startSpool(t, { maxBytes: MIB })
    const end = outage(emulator)
    const { channel } = await open()
    const [first, second] = bulkyGroups(2, 60, 10_000)
    await channel.appendRowsToSpool(first)
    assert.equal(thrown(() => channel.appendRowsToSpool(second)).errorCode, 'ReceiverSaturated')
    end()
    await channel.waitForFlush(FLUSH_MS)
    assert.deepEqual(ids(), range(60))
    await channel.waitForCapacity(FLUSH_MS)
    await channel.appendRowsToSpool(second)
    await channel.waitForFlush(FLUSH_MS)
    assert.deepEqual(ids(), range(120))
  })

  test('stores no row of a batch that the disk has room for only in part', { skip: noSmallDisk }, async (t) => {
    const { dir, options, ids } = await startSpool(t)
    const run = { args: ['batchWithoutRoom'], through: onSmallDisk(dirname(dir)) }
    const { code, stdout, stderr } = await runProgram(t, 'spool.mjs', options, run).exited
    assert.deepEqual([code, stdout, ids()], [0, '["SpoolError","not-stored"]\n', [5000]], stderr)
  })
})
