import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { openConnection } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { MIB, outage, padded, range, until, watch } from '../support/setup.mjs'
import { BOUNDED, bulky, bulkyGroups, bytesIn, FLUSH_MS, spoolAll, startSpool } from '../support/spool.mjs'

/** Spools rows numbered from 0 until one is refused, and returns how many were accepted. */
async function fillSpool(channel) {
  for (let id = 0; id < 1000; id++) {
    let synced
    try {
      synced = channel.appendRowToSpool(bulky(id, 50_000))
    } catch (error) {
      assert.equal(error.errorCode, 'ReceiverSaturated')
      assert.match(error.message, /spool/i)
      return id
    }
    await synced
  }
  assert.fail('No append was refused')
}

describe('a full spool', { ...BOUNDED, concurrency: true }, () => {
  test('refuses at its limit, keeps earlier rows, and has room once they are sent', async (t) => {
    const { emulator, dir, open, ids } = await startSpool(t, { maxBytes: 2 * MIB })
    const end = outage(emulator)
    const { channel } = await open()
    const accepted = await fillSpool(channel)
    assert.ok(accepted >= 30 && bytesIn(dir) < 2.5 * MIB, `${accepted} rows in ${bytesIn(dir)} bytes`)
    await assert.rejects(channel.waitForCapacity(50), { errorCode: 'ReceiverSaturated' })
    const room = watch(channel.waitForCapacity())
    end()
    await until(() => room.state === 'resolved')
    await channel.appendRowWithWait(bulky(accepted, 50_000))
    await channel.waitForFlush(FLUSH_MS)
    assert.deepEqual(ids(), range(accepted + 1))
  })

  test('is still full for the next client', async (t) => {
    const { emulator, open } = await startSpool(t, { maxBytes: MIB })
    outage(emulator)
    const first = await open()
    await fillSpool(first.channel)
    await first.client.close({ waitForFlush: false })
    assert.ok((await fillSpool((await open()).channel)) <= 1)
  })

  test('counts compressed bytes, and not the memory budget', async (t) => {
    const { emulator, open, ids } = await startSpool(t, { maxBytes: MIB })
    const end = outage(emulator)
    const { channel } = await open({ maxBufferedBytes: MIB })
    for (const round of range(40)) {
      await spoolAll(
        channel,
        range(20).map((index) => padded(round * 20 + index, 10_000)),
      )
    }
    end()
    await channel.waitForFlush(FLUSH_MS)
    assert.deepEqual(ids(), range(800))
  })

  test('does not call a row that could never fit retryable', async (t) => {
    const { channel } = await (await startSpool(t, { maxBytes: MIB })).open()
    await assert.rejects(async () => channel.appendRowToSpool(bulky(0, 2 * MIB)), { retryable: false })
  })
})

test('disk space is given back as rows are acknowledged', BOUNDED, async (t) => {
  const { emulator, dir, open } = await startSpool(t)
  const end = outage(emulator)
  const { channel } = await open()
  for (const rows of bulkyGroups(12, 20, 50_000)) await spoolAll(channel, rows)
  assert.ok(bytesIn(dir) > 11e6)
  end()
  await channel.waitForFlush(FLUSH_MS)
  await until(() => bytesIn(dir) < 2e6)
})

const SMALL_FILES = ['sh', '-c', 'trap "" XFSZ && ulimit -f 2048 && exec "$@"', 'sh']
const noUlimit = process.platform === 'win32' && 'needs ulimit'

test('a write that is refused at a limit on file size says so, and the client recovers', {
  ...BOUNDED,
  skip: noUlimit,
}, async (t) => {
  const { emulator, dir, options, ids } = await startSpool(t)
  const end = outage(emulator)
  const program = runProgram(t, 'spool.mjs', options, { args: ['refusedWrite'], through: SMALL_FILES })
  const { synced, refusal } = await program.nextMessage()
  assert.deepEqual([refusal?.errorCode, refusal?.outcome], ['SpoolError', 'not-stored'])
  assert.ok(synced.length > 10 && refusal.message.includes(dir), refusal.message)
  end()
  program.child.send('go on')
  const { code, stderr } = await program.exited
  assert.equal(code, 0, stderr)
  assert.deepEqual(ids(), [...synced, 5000])
})

test('a close without a flush rejects if its last rows did not reach the disk', { skip: noUlimit }, async (t) => {
  const { options } = await startSpool(t)
  const run = { args: ['closeWithoutRoom'], through: SMALL_FILES }
  const { stdout, stderr } = await runProgram(t, 'spool.mjs', options, run).exited
  assert.equal(stdout, '"SpoolError"\n', stderr)
})

test('a backlog of twenty budgets is written and drained within the memory budget', BOUNDED, async (t) => {
  let rows = 0
  const mock = await startMock(t, { append: () => ({ status: 503 }) })
  const { options } = await startSpool(t)
  const maxBufferedBytes = 8 * MIB
  const settings = { ...options, properties: mock.properties, compression: 'none', maxBufferedBytes }
  async function assertWithinBudget(program) {
    const { code, stdout, stderr } = await runProgram(t, 'spool.mjs', settings, { args: [program] }).exited
    assert.equal(code, 0, stderr)
    t.diagnostic(`${program}: grew by ${Math.round(stdout / 1e6)} MB`)
    assert.ok(Number(stdout) <= 1.5 * maxBufferedBytes + 32e6, `${program} grew by ${stdout}`)
  }
  await assertWithinBudget('backlog')
  mock.script.append = (request) => {
    rows += request.body.toString('latin1').split('\n').filter(Boolean).length
    request.body = undefined
  }
  await assertWithinBudget('drain')
  assert.equal(rows, 4000)
})

for (const kind of ['client', 'connection']) {
  test(`a ${kind} spools rows while the process has no file descriptor left`, {
    skip: process.platform === 'win32',
  }, async (t) => {
    const { dir, options, ids } = await startSpool(t, { maxBytes: 8 * MIB })
    const through = ['sh', '-c', 'ulimit -n 200 && exec "$@"', 'sh']
    // A live sibling's lock is tried at every look.
    if (kind === 'connection')
      await openConnection(t, { properties: options.properties, spool: { dir } }).waitForFlush()
    const { code, stderr } = await runProgram(t, 'no-descriptors.mjs', options, { through, args: [kind] }).exited
    assert.equal(code, 0, stderr)
    assert.deepEqual(ids(), range(40))
  })
}
