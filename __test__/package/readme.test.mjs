// Follows the README from an empty folder, with only the tarball.
import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { freePort } from '../peers/free-port.mjs'
import { until } from '../support/setup.mjs'
import { filesOf, writeFiles } from '../support/snippets.mjs'
import { emptyFolder, run, TARBALL, WITHOUT_RUST } from './support.mjs'

const cwd = emptyFolder()
const COMMAND = join(cwd, 'node_modules/.bin/snowfeed')
run(cwd, 'npm', ['init', '-y'])
run(cwd, 'npm', ['install', '--prefer-offline', '--no-audit', TARBALL, 'express'], WITHOUT_RUST)
writeFiles(cwd, filesOf('README.md'))

function start(t, file, args, env) {
  const child = spawn(file, args, { cwd, env: { ...process.env, ...env } })
  t.after(() => child.kill())
  let output = ''
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => {
      output += text
    })
  return () => output
}

test('the first program prints its row', () => {
  assert.equal(run(cwd, process.execPath, ['first.mjs']), "[ { ORDER_ID: 'a1', AMOUNT: 9.99 } ]")
})

test('the service passes its tests', () => {
  assert.match(run(cwd, process.execPath, ['--test', '--test-reporter=tap']), /^# pass 2\n# fail 0$/m)
})

test('the service runs beside the emulator, which prints its row', async (t) => {
  const printed = start(t, COMMAND, ['emulator'])
  await until(() => printed().includes('emulator-profile.json'))
  const PORT = await freePort()
  start(t, process.execPath, ['main.mjs'], { SNOWFLAKE_PROFILE: 'emulator-profile.json', PORT })
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"ORDER_ID":"by-hand"}' }
  await until(() =>
    fetch(`http://127.0.0.1:${PORT}/orders`, request).then(
      ({ status }) => status === 204,
      () => false,
    ),
  )
  await until(() => printed().includes('by-hand'))
})

test('init writes a key, a profile and the SQL of both tables', () => {
  run(cwd, COMMAND, ['init', '--tables', 'tables.mjs', '--account', 'myorg-myaccount'])
  assert.ok(['profile.json', 'producer_key.p8'].every((name) => existsSync(join(cwd, name))))
  const { tables } = JSON.parse(readFileSync(join(cwd, 'sql/kit.json'), 'utf8'))
  assert.equal(tables.length, 2)
})
