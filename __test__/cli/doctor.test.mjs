import assert from 'node:assert/strict'
import { test } from 'node:test'
import { privateCa } from '../support/certificates.mjs'
import { emulatedProject, projectWith } from '../support/cli.mjs'
import { fingerprint, newKey, pem } from '../support/keys.mjs'
import { startMock } from '../support/mock.mjs'
import { emulate } from '../support/setup.mjs'

const DOCTOR = ['doctor', '--table', 'DB.PUBLIC.EVENTS']

async function assertFailsAt({ run }, step, fix, { args = [], env } = {}) {
  const { code, stdout } = await run([...DOCTOR, '--json', ...args], { env })
  const { ok, checks } = JSON.parse(stdout)
  assert.deepEqual([code, ok, checks.at(-1).step, checks.at(-1).result], [1, false, step, 'failed'], stdout)
  assert.match(checks.at(-1).detail, fix)
}

test('doctor passes every step, shows the fingerprint and writes no row', async (t) => {
  const { emulator, run } = await emulatedProject(t, { tls: true })
  const { code, stdout } = await run(DOCTOR, { env: { SSL_CERT_FILE: emulator.caFile } })
  assert.equal(code, 0, stdout)
  const passed = [...stdout.matchAll(/^ok +(\S+)/gm)].map(([, step]) => step)
  assert.equal(passed.join(' '), 'profile key dns connection tls clock ingest-host token table')
  assert.ok(stdout.includes(fingerprint(emulator.properties.private_key)))
  assert.ok(emulator.requests.every(({ kind }) => kind !== 'append'))
})

test('doctor tells a bad profile from a bad key, and from a key that the user does not have', async (t) => {
  const { properties } = await emulate(t)
  const changed = (change) => projectWith(t, { ...properties, ...change })
  await assertFailsAt(changed(), 'profile', /--profile/, { args: ['--profile', 'absent.json'] })
  await assertFailsAt(changed({ private_key: 'AAAA' }), 'key', /not a whole RSA key/)
  await assertFailsAt(changed({ private_key: undefined, private_key_file: 'absent.p8' }), 'key', /absent\.p8/)
  await assertFailsAt(changed({ private_key: pem(newKey()) }), 'token', /refused the credentials/)
})

test('doctor finds a server that is down or silent', async (t) => {
  const project = await emulatedProject(t)
  project.emulator.fault({ on: 'all', hang: true })
  await assertFailsAt(project, 'connection', /did not answer/, { args: ['--timeout', '0.2'] })
  await project.emulator.close()
  await assertFailsAt(project, 'connection', /connection to 127\.0\.0\.1 failed/)
})

test('doctor finds an untrusted certificate', async (t) => {
  await assertFailsAt(await emulatedProject(t, { tls: true }), 'tls', /SSL_CERT_FILE/)
})

test('a wrong clock fails key-pair sign-in, and is a warning for a token', async (t) => {
  const project = await emulatedProject(t)
  const { emulator } = project
  emulator.fault({ on: 'all', times: Infinity, headers: { Date: new Date(Date.now() + 3_600_000).toUTCString() } })
  await assertFailsAt(project, 'clock', /behind.*NTP/)
  const { code, stdout } = await projectWith(t, { ...emulator.properties, authorization_type: 'PAT' }).run(DOCTOR)
  assert.equal(code, 0)
  assert.match(stdout, /^warning +clock/m)
})

test("doctor checks the ingest host's own certificate", async (t) => {
  const trusted = privateCa(t, ['127.0.0.1'])
  const ingest = await startMock(t, {}, privateCa(t, ['127.0.0.1']).tls)
  const account = await startMock(t, { hostname: () => ({ body: `127.0.0.1:${ingest.port}` }) }, trusted.tls)
  const env = { SSL_CERT_FILE: trusted.caFile }
  await assertFailsAt(projectWith(t, account.properties), 'ingest-host', new RegExp(`not trusted.*:${ingest.port}`), {
    env,
  })
})

test('doctor finds a missing table, and skips that step without --table', async (t) => {
  const project = await emulatedProject(t)
  const body = { code: 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED' }
  project.emulator.fault({ on: ['status', 'pipe-info'], times: Infinity, status: 404, body })
  await assertFailsAt(project, 'table', /DB\.PUBLIC\.EVENTS does not exist.*grant/)
  const { code, stdout } = await project.run(['doctor'])
  assert.equal(code, 0)
  assert.match(stdout, /^skipped +table/m)
})
