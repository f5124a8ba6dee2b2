import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runProgram } from '../support/child.mjs'
import { REFUSED_SIGN_IN } from '../support/connections.mjs'
import { emulate, temporaryDirectory } from '../support/setup.mjs'

async function end(t, ending, { fault, spool } = {}) {
  const emulator = await emulate(t)
  if (fault) emulator.fault(fault)
  const options = { properties: emulator.properties, spool }
  const result = await runProgram(t, 'connection-endings.mjs', options, { args: [ending] }).exited
  return { ...result, rows: ['A', 'B', 'C'].flatMap((name) => emulator.rows(name)).length }
}

for (const [name, ending, rows] of [
  ['a connection that was never used', 'unused', 0],
  ['an idle connection', 'idle', 3],
  ['a closed connection', 'closed', 3],
]) {
  test(`${name} lets the process end`, async (t) => {
    assert.deepEqual(await end(t, ending), { code: 0, stdout: '', stderr: '', rows })
  })

  test(`${name} lets the process end, though it watches a spool directory`, async (t) => {
    const spool = { dir: temporaryDirectory(t) }
    assert.deepEqual(await end(t, ending, { spool }), { code: 0, stdout: '', stderr: '', rows })
  })
}

test('a pending ready keeps the process alive through retries, and no longer', async (t) => {
  const { code, stdout, stderr } = await end(t, 'ready', { fault: { on: 'token', status: 503, times: 2 } })
  assert.deepEqual({ code, stdout }, { code: 0, stdout: 'ready\n' }, stderr)
})

test('pending rows keep the process alive through the sign-in and retries, with no close', async (t) => {
  const { code, stderr, rows } = await end(t, 'pending', { fault: { status: 503, times: 5 } })
  assert.deepEqual({ code, rows }, { code: 0, rows: 3 }, stderr)
})

test('the backoff after a refused sign-in does not keep the process alive', async (t) => {
  const fault = { on: 'all', times: Infinity, ...REFUSED_SIGN_IN }
  const { code, stdout, stderr } = await end(t, 'refused', { fault })
  assert.deepEqual({ code, stdout }, { code: 0, stdout: 'SfApiAuthError\n' }, stderr)
})
