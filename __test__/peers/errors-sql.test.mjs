import assert from 'node:assert/strict'
import { test } from 'node:test'
import { startRecordingSqlApi } from '../cli/sql-results.mjs'
import { projectWith } from '../support/cli.mjs'
import { isInstalled } from './installed.mjs'
import { rejectedBySqlfluff } from './sqlfluff.mjs'

test('sqlfluff parses the statements of errors and pull', async (t) => {
  if (!isInstalled(t, 'sqlfluff')) return
  const { properties, bodies } = await startRecordingSqlApi(t, [{ name: "it's" }])
  const { run } = projectWith(t, properties)
  const table = ['--table', `DB."my schema"."it's"`]
  for (const flags of [[], ['--rows'], ['--since', '2h'], ['--rows', '--since', '2026-01-31']]) {
    await run(['errors', ...table, ...flags])
  }
  await run(['pull', '--table', 'DB."my schema"'])
  const statements = [...new Set(bodies.map(({ statement }) => statement))]
  assert.equal(statements.length, 7)
  assert.deepEqual(rejectedBySqlfluff(t, statements), [])
})
