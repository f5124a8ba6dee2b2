import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { privateCa } from '../support/certificates.mjs'
import { runProgram } from '../support/child.mjs'
import { startMock } from '../support/mock.mjs'
import { captureLogs, connect, setEnv, temporaryDirectory } from '../support/setup.mjs'

async function connectTrusting(t, { caFile, tls }) {
  setEnv(t, { NODE_EXTRA_CA_CERTS: caFile })
  return connect(t, (await startMock(t, {}, tls)).properties)
}

const refused = (message) => ({ errorCode: 'ConfigError', message })

test('an expired certificate is named as such', async (t) => {
  const lastWeek = Date.now() - 7 * 86_400_000
  const clock = t.mock.method(Date, 'now', () => lastWeek)
  const expired = privateCa(t, ['127.0.0.1'])
  clock.mock.restore()
  await assert.rejects(connectTrusting(t, expired), refused(/It has expired.*clock/))
})

test('a certificate for another name is named as such', async (t) => {
  await assert.rejects(connectTrusting(t, privateCa(t, ['other.invalid'])), refused(/It is for another name/))
})

test("so is one for another name whose issuer is among the system's roots", {
  skip: process.platform !== 'linux' && 'needs OpenSSL-style roots',
}, async (t) => {
  const { caFile, tls } = privateCa(t, ['other.invalid'])
  const { properties } = await startMock(t, {}, tls)
  const env = { SSL_CERT_DIR: dirname(caFile) }
  assert.match((await runProgram(t, 'append-one.mjs', { properties }, { env }).exited).stderr, /It is for another name/)
})

test("a CA's certificate that a server uses as its own is named as such", async (t) => {
  const cwd = temporaryDirectory(t)
  const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=self
    -addext subjectAltName=IP:127.0.0.1`
  if (spawnSync('openssl', args.split(/\s+/), { cwd }).status !== 0) return t.skip('needs openssl')
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(cwd, name)))
  await assert.rejects(connectTrusting(t, { caFile: join(cwd, 'cert'), tls: { key, cert } }), refused(/CA:FALSE/))
})

for (const [damage, entry] of Object.entries({
  'is not base64': '-----BEGIN CERTIFICATE-----\n!!!\n-----END CERTIFICATE-----\n',
  'has lost its end': '-----BEGIN CERTIFICATE-----\nMIIB\n',
})) {
  test(`an entry of a bundle that ${damage} is skipped with a warning`, async (t) => {
    const [ca, logs] = [privateCa(t, ['127.0.0.1']), captureLogs(t)]
    writeFileSync(ca.caFile, entry + readFileSync(ca.caFile))
    await connectTrusting(t, ca)
    assert.match(logs[0].message, /Ignoring 1 of the 2 certificates/)
  })
}
