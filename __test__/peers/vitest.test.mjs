import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { copyPackageInto } from '../support/project.mjs'
import { temporaryDirectory } from '../support/setup.mjs'
import { ROOT } from '../support/snippets.mjs'
import { isInstalled, PEERS } from './installed.mjs'

const VITEST = join(PEERS, 'vitest/node_modules/vitest')

/** Runs the example as a project of its own, and gives each test's status. */
function runExample(t, edit = (source) => source) {
  const cwd = temporaryDirectory(t)
  cpSync(join(ROOT, 'examples/testing'), cwd, { recursive: true })
  writeFileSync(join(cwd, 'orders.mjs'), edit(readFileSync(join(cwd, 'orders.mjs'), 'utf8')))
  copyPackageInto(cwd)
  symlinkSync(VITEST, join(cwd, 'node_modules/vitest'), 'junction')
  const args = [join(VITEST, 'vitest.mjs'), 'run', '--reporter=json', '--outputFile=report.json']
  const { stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8', timeout: 120_000 })
  const [{ assertionResults, message }] = JSON.parse(readFileSync(join(cwd, 'report.json'), 'utf8')).testResults
  return { statuses: assertionResults.map(({ status }) => status), assertionResults, problems: message + stderr }
}

test('the example of a service passes its tests under Vitest', (t) => {
  if (!isInstalled(t, 'vitest')) return
  const { statuses, assertionResults, problems } = runExample(t)
  assert.deepEqual(statuses, ['passed', 'passed', 'passed'], problems + JSON.stringify(assertionResults))
})

test('a service that starts to send seconds fails them, at its own line', (t) => {
  if (!isInstalled(t, 'vitest')) return
  const { assertionResults } = runExample(t, (source) => source.replace('Date.now()', 'Date.now() / 1000'))
  assert.match(
    assertionResults[0].failureMessages.join(),
    /PLACED_AT does not fit TIMESTAMP_NTZ.*recordOrder.*orders\.mjs/s,
  )
})
