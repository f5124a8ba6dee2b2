import assert from 'node:assert/strict'
import { test } from 'node:test'
import { snippetsIn } from '../support/snippets.mjs'
import { isInstalled } from './installed.mjs'
import { rejectedBySqlfluff } from './sqlfluff.mjs'

test("sqlfluff parses the docs' Snowflake SQL", (t) => {
  if (!isInstalled(t, 'sqlfluff')) return
  const snippets = snippetsIn('sql').filter(({ where }) => !where.includes('clickhouse'))
  const statements = snippets.flatMap(({ code }) => code.trim().split(/(?<=;)\n+/))
  assert.ok(statements.length > 5)
  assert.deepEqual(rejectedBySqlfluff(t, statements), [])
})
