// The files that hold a profile, a key or a token, and the paths that name them.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { mkdirSync, renameSync, rmdirSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { connect } from 'snowfeed'
import { runProgram } from '../support/child.mjs'
import { startConfiguration } from '../support/configuration.mjs'
import { openConnection, SCHEMA } from '../support/connections.mjs'
import { isSignedBy, newKey, pem } from '../support/keys.mjs'
import { startMock } from '../support/mock.mjs'
import { range, temporaryDirectory, thrown } from '../support/setup.mjs'

const POSIX = { skip: process.platform === 'win32' && 'needs POSIX', timeout: 20_000 }
const EXPIRED = { status: 401, body: { code: '390303' } }
const key = newKey()
const keyPair = (mock) => ({ url: mock.url, account: 'acct', user: 'loader' })

test('~ is the home directory in a profile, in properties and in profilePath', async (t) => {
  const { mock, write, lastSignIn } = await startConfiguration(t)
  const properties = { ...keyPair(mock), private_key_file: join('~', 'key.p8') }
  write('key.p8', pem(key))
  write('profiles/profile.json', JSON.stringify(properties))
  for (const options of [{ properties }, { profilePath: '~/profiles/profile.json' }]) {
    await openConnection(t, options).ready()
    assert.ok(isSignedBy(lastSignIn().bearer, key))
  }
})

test('a key may be a Buffer of DER, PEM or base64', async (t) => {
  const { mock, lastSignIn } = await startConfiguration(t)
  const der = key.export({ type: 'pkcs8', format: 'der' })
  for (const private_key of [der, Buffer.from(pem(key)), Buffer.from(der.toString('base64'))]) {
    await openConnection(t, { properties: { ...keyPair(mock), private_key } }).ready()
    assert.ok(isSignedBy(lastSignIn().bearer, key))
  }
})

test('a deleted working directory matters only to a relative path', POSIX, async (t) => {
  const { mock, home } = await startConfiguration(t)
  const [before, gone] = [process.cwd(), join(home, 'gone')]
  mkdirSync(gone)
  process.chdir(gone)
  t.after(() => process.chdir(before))
  rmdirSync(gone)
  await openConnection(t, { properties: mock.properties }).ready()
  assert.throws(() => connect({ profilePath: 'profile.json' }), { errorCode: 'ConfigError', message: /profile\.json/ })
})

test('a message about a missing file shows a path, and not a secret', async (t) => {
  const { mock } = await startConfiguration(t)
  const messages = (path, others) =>
    [{ profilePath: path, properties: others }, { properties: { ...keyPair(mock), private_key_file: path, ...others } }]
      .map((options) => thrown(() => connect(options)).message)
      .filter((message) => message.includes(path))
  for (const secret of range(50).map(() => randomBytes(32).toString('base64'))) assert.deepEqual(messages(secret), [])
  assert.deepEqual(messages('Winter.2024', { private_key_passphrase: 'Winter.2024' }), [])
  assert.equal(messages(`\${HOME}/rsa_key.p8`).length, 2)
})

describe('a token in a pipe', { ...POSIX, concurrency: true }, () => {
  function spcs(t, mock, spcs_token_path) {
    const spcs_service_token_path = join(temporaryDirectory(t), 'absent')
    return { url: mock.url, authorization_type: 'SPCS', spcs_token_path, spcs_service_token_path }
  }
  function newFifo(t) {
    const path = join(temporaryDirectory(t), 'token')
    execFileSync('mkfifo', [path])
    return path
  }
  const bearers = (mock) => mock.requests('token').map(({ bearer }) => bearer)
  function expireOnce(mock) {
    const replies = [EXPIRED]
    mock.script.append = () => replies.shift()
  }

  test('that has no writer yet is named, and holds up no other connection', async (t) => {
    const [mock, fifo] = [await startMock(t), newFifo(t)]
    const options = { ...SCHEMA, properties: spcs(t, mock, fifo), requestTimeoutMs: 300, connectTimeoutMs: 1000 }
    const stuck = openConnection(t, options)
    await assert.rejects(stuck.ready(), { message: /Cannot read the token in .*token: the read does not end/ })
    await openConnection(t, { properties: mock.properties }).ready()
    await writeFile(fifo, 'late')
    await stuck.table('EVENTS').appendRowWithWait({ id: 0 })
    assert.equal(bearers(mock).at(-1), 'late')
  })

  test('is not lost to a connection that has closed, nor to a pipe that was replaced', async (t) => {
    const [mock, fifo] = [await startMock(t), newFifo(t)]
    const properties = spcs(t, mock, fifo)
    async function giveUp() {
      const closed = openConnection(t, { properties, connectTimeoutMs: 100 })
      await assert.rejects(closed.ready())
      await closed.close()
    }
    await giveUp()
    await writeFile(fifo, 'first')
    await openConnection(t, { properties, connectTimeoutMs: 10_000 }).ready()

    await giveUp()
    renameSync(newFifo(t), fifo)
    await Promise.all([openConnection(t, { properties, connectTimeoutMs: 10_000 }).ready(), writeFile(fifo, 'second')])
    assert.deepEqual(bearers(mock), ['first', 'second'])
  })

  test('stays in use until the pipe gives another', async (t) => {
    const [mock, fifo] = [await startMock(t), newFifo(t)]
    const connection = openConnection(t, { ...SCHEMA, properties: spcs(t, mock, fifo) })
    await Promise.all([connection.ready(), writeFile(fifo, 'first')])
    expireOnce(mock)
    await connection.table('EVENTS').appendRowWithWait({ id: 0 })
    await writeFile(fifo, 'second')
    expireOnce(mock)
    await connection.table('EVENTS').appendRowWithWait({ id: 1 })
    assert.deepEqual(bearers(mock), ['first', 'first', 'second'])
  })

  test("from a shell's command serves for a renewal too", async (t) => {
    const mock = await startMock(t)
    expireOnce(mock)
    const through = ['bash', '-c', 'SNOWFLAKE_SPCS_TOKEN_PATH=/dev/fd/99 exec "$@" 99< <(echo piped)', 'bash']
    const { code, stderr } = await runProgram(t, 'append-one.mjs', { properties: spcs(t, mock) }, { through }).exited
    assert.deepEqual([code, bearers(mock)], [0, ['piped', 'piped']], stderr)
  })
})
