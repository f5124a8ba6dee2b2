import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { runProgram } from '../support/child.mjs'
import { startMock } from '../support/mock.mjs'
import { MIB } from '../support/setup.mjs'

const CASES = [
  ['a heap of 64 MB', 16, { execArgv: ['--max-old-space-size=64'] }],
  ['a heap of 32 MB, from NODE_OPTIONS', 8, { env: { NODE_OPTIONS: '--max_old_space_size=32' } }],
  ["a worker's heap of 64 MB", 16, { args: ['worker'] }],
  ['a Lambda function of 128 MB', 16, { env: { AWS_LAMBDA_FUNCTION_MEMORY_SIZE: '128' } }],
  ['a heap of 256 MB, at its full size', 64, { execArgv: ['--max-old-space-size=256'] }],
]

async function fill(t, run) {
  const { properties } = await startMock(t, { append: () => ({ status: 503 }) })
  const { code, stdout, stderr } = await runProgram(t, 'small-heap.mjs', { properties }, run).exited
  assert.equal(code, 0, stderr)
  const results = JSON.parse(stdout)
  assert.deepEqual([...new Set(results.map(({ refusal }) => refusal))], ['ReceiverSaturated'])
  return results.reduce((sum, { bufferedBytes }) => sum + bufferedBytes, 0) / MIB
}

describe('the default budget fits', { concurrency: 2 }, () => {
  for (const [name, mebibytes, run] of CASES) {
    test(name, async (t) => assert.equal(Math.round(await fill(t, run)), mebibytes))

    test(`${name}, with 12 clients`, async (t) => {
      const held = await fill(t, { ...run, args: [run.args?.[0] ?? 'main', '12'] })
      assert.ok(held > mebibytes && held <= mebibytes * 1.125, `They held ${held} MiB`)
    })
  }
})

test('a client that is stuck with a full buffer leaves room for others, and its close wakes their waits', async (t) => {
  const { properties } = await startMock(t, {
    append: ({ path }) => (path.includes('STUCK') ? { status: 503 } : undefined),
  })
  const run = { execArgv: ['--max-old-space-size=64'] }
  const { code, stdout, stderr } = await runProgram(t, 'shared-memory.mjs', { properties }, run).exited
  assert.equal(code, 0, stderr)
  const { sentBeside, errorCode, message, problems, isOk } = JSON.parse(stdout)
  assert.deepEqual([sentBeside, errorCode, isOk], [500, 'ReceiverSaturated', true])
  assert.match(message, /memory that connections share is full .* no maxBufferedBytes/)
  assert.match(problems.join(), /memory that connections share is 8\d% full/)
})

test('clients that wait for capacity together are not promised the same room', async (t) => {
  const { properties } = await startMock(t, { append: () => ({ status: 503 }) })
  const run = { execArgv: ['--max-old-space-size=64'] }
  const { code, stdout, stderr } = await runProgram(t, 'shared-waits.mjs', { properties }, run).exited
  assert.equal(code, 0, stderr)
  assert.ok(Number(stdout) > 8 * MIB && Number(stdout) <= 18 * MIB, `They held ${stdout} bytes`)
})

for (const [what, args] of [
  ['many small appends', ['300000', '60']],
  ['appends of nearly half the buffer', ['6600000', '1']],
]) {
  test(`room that clients are promised for ${what} leaves some for another's wait and append`, async (t) => {
    const { properties } = await startMock(t)
    const run = { args, execArgv: ['--max-old-space-size=64'] }
    const { code, stdout, stderr } = await runProgram(t, 'shared-promises.mjs', { properties }, run).exited
    assert.deepEqual([code, stdout.trim()], [0, 'true'], stderr)
  })
}

for (const [claims, args] of [
  ["another table's small claims", []],
  ['a stream of claims on its own connection', ['stream']],
  ['a stream of claims on another connection', ['stream', 'apart']],
]) {
  test(`a wait for most of the buffer ends beside ${claims}`, async (t) => {
    const { properties } = await startMock(t)
    const run = { args, execArgv: ['--max-old-space-size=64'] }
    const { code, stdout, stderr } = await runProgram(t, 'large-wait.mjs', { properties }, run).exited
    assert.deepEqual([code, stdout.trim()], [0, 'ReceiverSaturated'], stderr)
  })
}

test("waits for the room that a blocked thread was promised do not stop another connection's", async (t) => {
  const { properties } = await startMock(t)
  const run = { env: { AWS_LAMBDA_FUNCTION_MEMORY_SIZE: '128' } }
  const { code, stdout, stderr } = await runProgram(t, 'blocked-thread.mjs', { properties }, run).exited
  assert.deepEqual([code, stdout.trim()], [0, '4 refused'], stderr)
})

test('clients that wait for the memory that they share take turns', async (t) => {
  const { properties } = await startMock(t, { append: () => delay(100) })
  const run = { execArgv: ['--max-old-space-size=64'] }
  const { code, stdout, stderr } = await runProgram(t, 'shared-turns.mjs', { properties }, run).exited
  assert.equal(code, 0, stderr)
  const counts = JSON.parse(stdout)
  assert.ok(Math.min(...counts) >= 15, `Of 40 rows each on average, they got ${counts}`)
})
