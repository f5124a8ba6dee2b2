import assert from 'node:assert/strict'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { assertExit } from '../emulator/kit.mjs'
import { emulatedProject, runCli } from '../support/cli.mjs'
import { connect, numbered } from '../support/setup.mjs'
import { ndjson } from '../support/spool.mjs'

const NEEDS_SHELL = { skip: process.platform === 'win32' }
const ONLY_THE_CAUSE = /^error: The output is incomplete, .*(EFBIG|ENOSPC).*\n$/

const inShell = (script) => ({ through: ['sh', '-c', script, 'sh'] })

test('rows that a file takes only in part fail the command', NEEDS_SHELL, async (t) => {
  const { emulator, cwd, run } = await emulatedProject(t, {
    tables: [{ name: 'DB.PUBLIC.EVENTS', columns: { ID: 'NUMBER', TEXT: 'VARCHAR(1)' } }],
  })
  const rows = numbered(2).map((row) => ({ ...row, text: 'é'.repeat(2000) }))
  await (await (await connect(t, emulator.properties)).getElasticChannel()).appendRowsWithWait(rows)
  const args = ['errors', '--table', 'DB.PUBLIC.EVENTS', '--rows']

  assertExit(await run(args, inShell('exec "$@" > whole')), 0)
  assert.equal(readFileSync(join(cwd, 'whole'), 'utf8'), ndjson(rows))
  // A limit on the size of files cuts a write short, as a disk that fills up does.
  const { stderr } = assertExit(await run(args, inShell('ulimit -f 1; exec "$@" > cut')), 1)
  assert.match(stderr, ONLY_THE_CAUSE)
})

test('a report or help that cannot be written says so once', { skip: !existsSync('/dev/full') }, async (t) => {
  const { run } = await emulatedProject(t)
  const full = inShell('exec "$@" > /dev/full')
  assert.match(assertExit(await run(['doctor'], full), 1).stderr, ONLY_THE_CAUSE)
  assert.match(assertExit(await runCli(['--help'], full), 1).stderr, ONLY_THE_CAUSE)
})
