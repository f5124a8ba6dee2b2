import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { SIDE_BY_SIDE } from '../support/named.mjs'
import { emulate, range, TARGET } from '../support/setup.mjs'

async function end(t, ending, fault) {
  const emulator = await emulate(t, { commitDelayMs: 400 })
  if (fault) emulator.fault(fault)
  const { properties } = emulator
  const result = await runProgram(t, 'named-endings.mjs', { properties }, { args: [ending] }).exited
  return { ...result, emulator, ids: emulator.rows(TARGET.tableName).map((row) => row.id) }
}

describe('a process with a Named channel', SIDE_BY_SIDE, () => {
  for (const [name, ending, rows] of [
    ['ends if it was never used', 'unused', 0],
    ['ends once it is idle', 'idle', 1],
    ['has committed every row when close resolves', 'closeThenExit', 500],
  ]) {
    test(name, async (t) => {
      const { code, stdout, stderr, ids } = await end(t, ending)
      assert.deepEqual({ code, stdout, stderr, ids }, { code: 0, stdout: '', stderr: '', ids: range(rows) })
    })
  }

  test('lives until accepted rows are committed, replay included, with no close', async (t) => {
    const { code, stderr, ids } = await end(t, 'pending', { invalidate: 'STALE_PIPE_CACHE', stage: 'after' })
    assert.deepEqual({ code, ids }, { code: 0, ids: range(500) }, stderr)
  })

  test('ends after a failure that nothing awaits, and logs it', async (t) => {
    const { code, stderr } = await end(t, 'pending', { status: 400, body: { code: 'ERR_UNHEARD_OF' } })
    assert.equal(code, 0, stderr)
    assert.match(stderr, /ERR_UNHEARD_OF/)
  })

  test('settles everything and ends after a close times out on a silent server', async (t) => {
    const { code, stdout, stderr, emulator } = await end(t, 'closeTimesOut', { hang: true, times: Infinity })
    assert.equal(code, 0, stderr)
    assert.deepEqual(JSON.parse(stdout), [408, 409, 409, 409])
    assert.ok(emulator.requests.filter((request) => request.kind === 'append').length <= 1)
  })
})
