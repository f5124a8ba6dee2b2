import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runScript } from '../support/child.mjs'

test('the batch-files example loads every row once, in three files', async (t) => {
  const { code, stdout, stderr } = await runScript(t, new URL('../../examples/batch-files/main.mjs', import.meta.url))
    .exited
  assert.equal(code, 0, stderr)
  assert.equal(stdout.match(/^Staged snowfeed-.*\.csv\.gz$/gm).length, 3)
  assert.match(stdout, /^2500 rows acknowledged, 2500 in the table$/m)
})
