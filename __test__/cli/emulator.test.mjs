import assert from 'node:assert/strict'
import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { keyPairJwt } from '../emulator/rest.mjs'
import { sqlApi } from '../emulator/sql.mjs'
import { emulatedProject, projectWith, startCli } from '../support/cli.mjs'
import { until } from '../support/setup.mjs'

const POSIX = { skip: process.platform === 'win32' && 'needs signals and file modes' }

async function startIn(t, cwd, args = [], env = {}) {
  const started = startCli(['emulator', ...args], { cwd, env })
  t.after(() => started.child.kill('SIGKILL'))
  await until(() => started.output.stderr.includes('snowfeed send') || started.child.exitCode !== null)
  return started
}

for (const signal of ['SIGINT', 'SIGTERM']) {
  test(`the emulator leaves the real profile alone, shows rows as sent and stops on ${signal}`, POSIX, async (t) => {
    const { cwd, run } = projectWith(t, { account: 'real' })
    const { child, output, exited } = await startIn(t, cwd, [], { SNOWFLAKE_PROFILE: 'profile.json' })
    assert.match(output.stderr, /export SNOWFLAKE_PROFILE=emulator-profile\.json/)
    assert.equal(statSync(join(cwd, 'emulator-profile.json')).mode & 0o777, 0o600)
    assert.equal(readFileSync(join(cwd, 'profile.json'), 'utf8'), '{"account":"real"}')

    const input = '{"ID":12345678901234567890}'
    const env = { SNOWFLAKE_PROFILE: 'emulator-profile.json' }
    assert.equal((await run(['send', '--table', 'db.public."a.b"'], { input, env })).code, 0)
    await until(() => output.stdout.includes(input))
    assert.match(output.stdout, /^DB\.PUBLIC\."a\.b": 1 new row/)

    child.kill(signal)
    const { code, stderr } = await exited
    assert.equal(code, 0)
    assert.match(stderr, /Stopped after 1 row\./)
  })
}

test('the emulator says when a table rejects rows', async (t) => {
  const { cwd, run } = projectWith(t, {})
  const { output } = await startIn(t, cwd)
  const properties = JSON.parse(readFileSync(join(cwd, 'emulator-profile.json')))
  const sql = sqlApi({ url: properties.url }, keyPairJwt(properties))
  await sql.run('CREATE DATABASE D', 'CREATE TABLE D.PUBLIC.T (A INT)')
  await run(['send', '--table', 'D.PUBLIC.T', '--profile', 'emulator-profile.json'], { input: '{"A":"a"}\n{"A":1}' })
  await until(() => output.stdout.includes('{"A":1}'))
  assert.match(output.stdout, /^D\.PUBLIC\.T: 1 row rejected; see snowfeed errors\nD\.PUBLIC\.T: 1 new row, 1 in all\n/)
})

test("the emulator overwrites its own profile, and another's only with --force", POSIX, async (t) => {
  const { cwd, run } = projectWith(t, { account: 'real' })
  const path = join(cwd, 'profile.json')
  const refused = await run(['emulator', '--profile', path])
  assert.equal(refused.code, 2)
  assert.match(refused.stderr, /--force/)
  assert.equal(readFileSync(path, 'utf8'), '{"account":"real"}')

  for (const args of [['--force'], []]) {
    const { output } = await startIn(t, cwd, ['--profile', path, ...args])
    assert.ok(output.stderr.includes(`${JSON.parse(readFileSync(path)).url},`), output.stderr)
    assert.equal(statSync(path).mode & 0o777, 0o600)
  }
})

test('the emulator says when its port is taken', async (t) => {
  const { emulator, run } = await emulatedProject(t)
  const { code, stderr } = await run(['emulator', '--port', new URL(emulator.url).port])
  assert.equal(code, 1)
  assert.match(stderr, /is in use/)
})
