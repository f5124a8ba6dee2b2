import assert from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { test } from 'node:test'
import { privateCa } from '../support/certificates.mjs'
import { runProgram } from '../support/child.mjs'
import { startMock } from '../support/mock.mjs'
import { connect, emulate, setEnv, TARGET } from '../support/setup.mjs'

const UNTRUSTED = { errorCode: 'ConfigError', message: /certificate/ }

async function assertStreams(t, emulator, properties) {
  const client = await connect(t, { ...emulator.properties, ...properties })
  await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
  assert.deepEqual(emulator.rows(TARGET.tableName), [{ id: 0 }])
}

test('a private CA is refused by default, with the fix, and nothing is sent', async (t) => {
  const emulator = await emulate(t, { tls: true })
  const creating = connect(t, emulator.properties)
  await assert.rejects(creating, UNTRUSTED)
  await assert.rejects(creating, { message: /SSL_CERT_FILE|NODE_EXTRA_CA_CERTS/ })
  assert.deepEqual(emulator.requests, [])
})

for (const [variable, other] of [
  ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS'],
  ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE'],
]) {
  test(`${variable} is trusted together with ${other}`, async (t) => {
    const emulator = await emulate(t, { tls: true })
    setEnv(t, { [variable]: emulator.caFile, [other]: privateCa(t, ['127.0.0.1']).caFile })
    await assertStreams(t, emulator)
  })
}

test("the system's roots are trusted", {
  skip: process.platform !== 'linux' && 'needs OpenSSL-style roots',
}, async (t) => {
  const emulator = await emulate(t, { tls: true })
  // The system's store is read once per process, and this variable says where it is.
  const env = { SSL_CERT_DIR: dirname(emulator.caFile) }
  const { code } = await runProgram(t, 'produce.mjs', { properties: emulator.properties }, { env, args: ['1'] }).exited
  assert.deepEqual([code, emulator.rows(TARGET.tableName).length > 0], [0, true])
})

test('every certificate of a bundle is trusted', async (t) => {
  const emulator = await emulate(t, { tls: true })
  const { caFile } = privateCa(t, ['127.0.0.1'])
  writeFileSync(caFile, `${readFileSync(caFile)}\n# The second root\n${readFileSync(emulator.caFile)}`)
  setEnv(t, { NODE_EXTRA_CA_CERTS: caFile })
  await assertStreams(t, emulator)
})

test('a URL without a scheme means https', async (t) => {
  const emulator = await emulate(t, { tls: true })
  setEnv(t, { SSL_CERT_FILE: emulator.caFile })
  await assertStreams(t, emulator, { url: new URL(emulator.url).host })
})

test('a trusted certificate for another name is refused', async (t) => {
  const { caFile, tls } = privateCa(t, ['other.invalid'])
  const mock = await startMock(t, {}, tls)
  setEnv(t, { SSL_CERT_FILE: caFile })
  await assert.rejects(connect(t, mock.properties), UNTRUSTED)
  assert.deepEqual(mock.requests(), [])
})
