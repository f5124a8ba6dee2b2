// After its own ways of naming a profile, the command looks where `connect()` looks.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { runCli } from '../support/cli.mjs'
import { startConfiguration, toml, variables } from '../support/configuration.mjs'
import { emulate, setEnv, temporaryDirectory } from '../support/setup.mjs'

const TABLE = ['--table', 'DB.PUBLIC.EVENTS']

test('the order is --profile, SNOWFLAKE_PROFILE, profile.json, the variables, connections.toml', async (t) => {
  const { home, write, writeProfile, withToken, lastSignIn } = await startConfiguration(t)
  async function tokenUsed(...args) {
    const { code, stdout } = await runCli(['doctor', ...args], { cwd: home })
    assert.equal(code, 0, stdout)
    return lastSignIn().bearer
  }
  write('connections.toml', toml('default', withToken('toml')))
  assert.equal(await tokenUsed(), 'toml')
  setEnv(t, variables(withToken('variables')))
  assert.equal(await tokenUsed(), 'variables')
  writeProfile('profile.json', 'folder')
  assert.equal(await tokenUsed(), 'folder')
  setEnv(t, { SNOWFLAKE_PROFILE: writeProfile('named.json', 'named') })
  assert.equal(await tokenUsed(), 'named')
  assert.equal(await tokenUsed('--profile', writeProfile('flag.json', 'flag')), 'flag')
})

test('send and status work with the variables alone', async (t) => {
  await startConfiguration(t)
  const emulator = await emulate(t)
  const { url, account, user, role, private_key } = emulator.properties
  const options = { cwd: temporaryDirectory(t), env: variables({ url, account, user, role, private_key }) }
  const sent = await runCli(['send', ...TABLE], { ...options, input: '{"id":1}' })
  assert.deepEqual([sent.code, emulator.rows('EVENTS')], [0, [{ id: 1 }]], sent.stderr)
  assert.match((await runCli(['status', ...TABLE], options)).stdout, /Rows inserted +1\n/)
})

test('a profile that was named and is missing is an error, whatever other source there is', async (t) => {
  const { mock, home, withToken } = await startConfiguration(t)
  setEnv(t, variables(withToken('variables')))
  for (const [args, env] of [
    [['--profile', 'profile.json'], {}],
    [[], { SNOWFLAKE_PROFILE: 'profile.json' }],
  ]) {
    const { code, stderr } = await runCli(['status', ...TABLE, ...args], { cwd: home, env })
    assert.equal(code, 1)
    assert.match(stderr, /^error: .*profile\.json/)
  }
  assert.deepEqual(mock.requests(), [])
})

test('with no source at all, the error says how to give one', async (t) => {
  const { code, stderr } = await runCli(['status', ...TABLE], { cwd: temporaryDirectory(t) })
  assert.equal(code, 1)
  assert.match(stderr, /^error: .*--profile.*\n$/)
})
