import assert from 'node:assert/strict'
import { generateKeyPairSync } from 'node:crypto'
import { lstatSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { assertExit } from '../emulator/kit.mjs'
import { assertRefused, initialised } from './init-folder.mjs'

const SENSORS = ['--template', 'sensors']
const KEY_FILE = 'producer_key.p8'

test('init alone changes nothing after a template or a sample', async (t) => {
  const sample = [['--sample', '-', '--key', 'id'], '{"id":1,"userId":1}\n{"id":2,"USERID":2}\n']
  for (const [args, input] of [[SENSORS], sample]) {
    const { init, contents } = await initialised(t, args, input)
    const before = contents()
    assert.match(assertExit(await init([]), 0).stdout, /is up to date/)
    assert.deepEqual(contents(), before)
  }
})

test('--force keeps a key that is a link to an absent file', { skip: process.platform === 'win32' }, async (t) => {
  const { cwd, init, read } = await initialised(t, SENSORS)
  const roles = read('sql/01-roles.sql')
  rmSync(join(cwd, KEY_FILE))
  symlinkSync(join(cwd, 'not-mounted', KEY_FILE), join(cwd, KEY_FILE))
  assertExit(await init(['--force']), 0)
  assert.deepEqual([lstatSync(join(cwd, KEY_FILE)).isSymbolicLink(), read('sql/01-roles.sql')], [true, roles])
})

test('a key that is too short to sign in with does not become the key of the kit', async (t) => {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 })
  const initial = { [KEY_FILE]: privateKey.export({ type: 'pkcs8', format: 'pem' }) }
  await assertRefused(t, SENSORS, undefined, 1, /1024 bits.*2048/, initial)
})

test('an account identifier is not taken for a URL', async (t) => {
  await assertRefused(t, [...SENSORS, '--url', 'myorg-myaccount'], undefined, 2, /with --account/)
})

test('a new --name is not told to add --same-kit, which refuses one', async (t) => {
  const { init } = await initialised(t, SENSORS)
  const { stderr } = assertExit(await init(['--name', 'OTHER']), 1)
  assert.match(stderr, /leave out --name/)
  assert.doesNotMatch(stderr, /--same-kit/)
})

test('a folder in place of the module is named as one', async (t) => {
  await assertRefused(t, ['--tables', '.'], undefined, 1, /^error: \.: This is a folder\./)
})
