import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { emulate, range, TARGET } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'

async function end(t, ending, fault) {
  const emulator = await emulate(t)
  if (fault) emulator.fault(fault)
  const result = await runProgram(t, 'endings.mjs', { properties: emulator.properties }, { args: [ending] }).exited
  const ids = emulator.rows(TARGET.tableName).map((row) => row.id)
  return { ...result, emulator, ids: ids.sort((a, b) => a - b) }
}

for (const [name, ending, rows] of [
  ['a client that was never used lets the process end', 'unused', 0],
  ['an idle client lets the process end', 'idle', 1],
  ['a closed client lets the process end', 'closed', 500],
  ['every row has landed when close resolves and the process exits', 'closeThenExit', 500],
]) {
  test(name, async (t) => {
    const { code, stdout, stderr, ids } = await end(t, ending)
    assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '', stderr: '' })
    assert.deepEqual(ids, range(rows))
  })
}

test('pending rows keep the process alive through retries, with no close', async (t) => {
  const { code, stderr, ids } = await end(t, 'pending', { status: 503, times: 2 })
  assert.equal(code, 0, stderr)
  assert.deepEqual(ids, range(500))
})

test('an exit in mid-append keeps its code', async (t) => {
  const { code, stderr } = await end(t, 'exitMidAppend')
  assert.deepEqual({ code, stderr }, { code: 7, stderr: '' })
})

test('after a close times out on a silent server, all is settled and the process ends', async (t) => {
  const { code, stdout, stderr, emulator } = await end(t, 'closeTimesOut', { hang: true, times: Infinity })
  assert.equal(code, 0, stderr)
  assert.deepEqual(JSON.parse(stdout), ['ClientWaitForFlushTimeout', ...Array(3).fill('ClosedClientError')])
  assert.ok(emulator.requests.filter((request) => request.kind === 'append').length <= 1)
})

const WORKERS = sized(10, 50)

test(`${WORKERS} Workers can be terminated in mid-append`, async (t) => {
  const { properties } = await emulate(t)
  const { code, stdout, stderr } = await runProgram(t, 'workers.mjs', { properties }, { args: [WORKERS] }).exited
  assert.deepEqual({ code, stdout }, { code: 0, stdout: 'survived\n' }, stderr)
  assert.doesNotMatch(stderr, /panic/)
})
