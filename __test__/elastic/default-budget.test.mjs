import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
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

describe('the default budget fits', { concurrency: 2 }, () => {
  for (const [name, mebibytes, run] of CASES) {
    test(name, async (t) => {
      const { properties } = await startMock(t, { append: () => ({ status: 503 }) })
      const { code, stdout, stderr } = await runProgram(t, 'small-heap.mjs', { properties }, run).exited
      assert.equal(code, 0, stderr)
      const { refusal, bufferedBytes } = JSON.parse(stdout)
      assert.deepEqual([refusal, Math.round(bufferedBytes / MIB)], ['ReceiverSaturated', mebibytes])
    })
  }
})
