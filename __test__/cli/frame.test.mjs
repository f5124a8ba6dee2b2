import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { CLI, emulatedProject, projectWith, runCli } from '../support/cli.mjs'

const TABLE = ['--table', 'DB.PUBLIC.EVENTS']

test('the command runs by itself and gives its version', { skip: process.platform === 'win32' }, () => {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url)))
  assert.equal(execFileSync(CLI, ['--version'], { encoding: 'utf8' }).trim(), version)
})

test('every subcommand has help with an example and the exit codes', async () => {
  const spool = ['spool status', 'spool export', 'spool drain']
  const kit = ['init', 'deploy', 'validate', 'teardown']
  for (const name of [...kit, 'send', 'doctor', 'status', 'errors', 'pull', 'emulator', ...spool]) {
    const { code, stdout } = await runCli([...name.split(' '), '--help'])
    assert.equal(code, 0)
    assert.match(stdout, new RegExp(`Examples?:\\n.*snowfeed ${name}[^]*Exit codes`))
  }
})

test('wrong usage exits with 2 and says what is wrong', async (t) => {
  const { run } = projectWith(t, {})
  for (const [args, message] of [
    [[], /Usage/],
    [['snd'], /Did you mean send/],
    [['send'], /--table/],
    [['send', ...TABLE, '-', '-'], /only once/],
    [['status', '--table', 'EVENTS'], /DB\.SCHEMA\.TABLE/],
    [['status', '--table', 'A.B.C.D'], /DB\.SCHEMA\.TABLE/],
    [['status', '--table', 'A.B."C'], /double quotes/],
    [['doctor', '--timeout', 'soon'], /number of seconds/],
    [['emulator', '--port', '70000'], /65535/],
  ]) {
    const { code, stdout, stderr } = await run(args)
    assert.deepEqual([code, stdout], [2, ''], args.join(' '))
    assert.match(stderr, message)
  }
})

test('quoted parts of a table name may hold dots and quotes', async (t) => {
  const { emulator, run } = await emulatedProject(t)
  const table = '"my.db".public."say ""hi""/é"'
  assert.equal((await run(['send', '--table', table], { input: '{"id":1}' })).code, 0)
  assert.deepEqual(emulator.rows(table), [{ id: 1 }])
})

test('--profile comes before SNOWFLAKE_PROFILE, which comes before profile.json', async (t) => {
  const { run } = await emulatedProject(t)
  const env = { SNOWFLAKE_PROFILE: 'absent.json' }
  const { code, stderr } = await run(['status', ...TABLE], { env })
  assert.equal(code, 1)
  assert.match(stderr, /^error: .*absent\.json.*--profile.*\n$/)
  assert.equal((await run(['status', ...TABLE, '--profile', 'profile.json'], { env })).code, 0)
})

test('a failure prints one line, with no secret', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  write(
    'profile.json',
    JSON.stringify({ ...emulator.properties, authorization_type: 'PAT', personal_access_token: 'hunter2' }),
  )
  const { code, stderr } = await run(['status', ...TABLE])
  assert.equal(code, 1)
  assert.match(stderr, /^error: .*refused.*\n$/)
  assert.doesNotMatch(stderr, /hunter2/)
})
