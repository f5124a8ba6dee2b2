import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { temporaryDirectory } from '../support/setup.mjs'
import { PEERS } from './installed.mjs'

/** One file each, because sqlfluff stops at a file's first error. */
export function rejectedBySqlfluff(t, statements) {
  const cwd = temporaryDirectory(t)
  for (const [index, sql] of statements.entries()) writeFileSync(join(cwd, `${index}.sql`), `${sql}\n`)
  const args = '-m sqlfluff lint --dialect snowflake --templater raw --rules LT12 --format json .'.split(' ')
  const { stdout, stderr } = spawnSync(join(PEERS, 'sqlfluff/bin/python'), args, {
    cwd,
    encoding: 'utf8',
    maxBuffer: 2 ** 26,
  })
  assert.ok(stdout.startsWith('['), stderr)
  const files = JSON.parse(stdout)
  assert.equal(files.length, statements.length)
  return files.filter((file) => file.violations.length > 0).map((file) => statements[basename(file.filepath, '.sql')])
}
