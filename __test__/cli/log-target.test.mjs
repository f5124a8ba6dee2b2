import assert from 'node:assert/strict'
import { test } from 'node:test'
import { projectWith } from '../support/cli.mjs'
import { emulate } from '../support/setup.mjs'

test('the command logs to stderr whatever SS_LOG_TARGET says', async (t) => {
  const project = projectWith(t, { ...(await emulate(t)).properties, unknown: 'gets a warning' })
  const { stdout, stderr } = await project.run(['errors', '--table', 'DB.PUBLIC.EVENTS'], {
    env: { SS_LOG_TARGET: 'stdout' },
  })
  assert.match(stderr, /Ignoring the unknown property/)
  assert.doesNotMatch(stdout, /Ignoring the unknown property/)
})
