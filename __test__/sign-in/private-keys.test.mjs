import assert from 'node:assert/strict'
import { createPublicKey, generateKeyPairSync } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import { fingerprint, isSignedBy, newKey, pem, pemBodyLines, verifiedClaims } from '../support/keys.mjs'
import { startMock } from '../support/mock.mjs'
import { connect, rejection, temporaryDirectory } from '../support/setup.mjs'

const key = newKey()
const otherKey = newKey()
const passphrase = 'correct horse é'
const pkcs1 = pem(key, { type: 'pkcs1' })
const encrypted = (cipher) => pem(key, { cipher, passphrase })
const account = (mock) => ({ url: mock.url, account: 'acct', user: 'loader' })

function assertSignedWith(mock, expected) {
  const { iss } = verifiedClaims(mock.requests('token').at(-1).bearer, expected)
  assert.equal(iss, `ACCT.LOADER.${fingerprint(expected)}`)
}

describe('private_key loads as', () => {
  for (const [name, [private_key, private_key_passphrase]] of Object.entries({
    'PKCS#8': [pem(key)],
    'PKCS#1': [pkcs1],
    'PKCS#8 under AES-256': [encrypted('aes-256-cbc'), passphrase],
    'PKCS#8 under AES-128': [encrypted('aes-128-cbc'), passphrase],
    'PKCS#8 under Triple-DES': [encrypted('des-ede3-cbc'), passphrase],
    'bare base64': [pemBodyLines(pem(key)).join('')],
    'bare base64 in lines': [pemBodyLines(pem(key)).join('\n')],
    'bare base64 of PKCS#1': [pemBodyLines(pkcs1).join('')],
    'bare base64 of an encrypted key': [pemBodyLines(encrypted('aes-256-cbc')).join(''), passphrase],
    'a whole PEM file in base64': [btoa(pem(key))],
    'a whole PEM file in base64, in lines': [`${btoa(pem(key)).replace(/.{76}/g, '$&\n')}\n`],
    'a whole PKCS#1 file with CRLF in base64': [btoa(pkcs1.replaceAll('\n', '\r\n'))],
    'a whole encrypted PEM file in base64': [btoa(encrypted('aes-256-cbc')), passphrase],
    'PEM with CRLF': [pem(key).replaceAll('\n', '\r\n')],
    'PEM with a literal \\n': [pem(key).replaceAll('\n', '\\n')],
    'PEM with space around it': [`\n  ${pem(key)}  \n`],
    'a plain key beside an empty passphrase': [pem(key), ''],
  })) {
    test(name, async (t) => {
      const mock = await startMock(t)
      await connect(t, { ...account(mock), private_key, private_key_passphrase })
      assertSignedWith(mock, key)
    })
  }
})

describe('a key that cannot be used is explained and not shown:', () => {
  const ellipticKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey
  for (const [name, [private_key, private_key_passphrase, message]] of Object.entries({
    'a wrong passphrase': [encrypted('aes-256-cbc'), 'wrong horse', /passphrase/],
    'a wrong passphrase for Triple-DES': [encrypted('des-ede3-cbc'), 'wrong horse', /passphrase/],
    'no passphrase': [encrypted('aes-256-cbc'), undefined, /private_key_passphrase/],
    'a key cut short': [pem(key).slice(0, 900), undefined, /key/],
    'a PEM file in base64, cut short': [btoa(pem(key).slice(0, 900)).replace(/.{76}/g, '$&\n'), undefined, /key/],
    'a public key': [createPublicKey(key).export({ type: 'spki', format: 'pem' }), undefined, /key/],
    'a key that is not RSA': [pem(ellipticKey), undefined, /RSA/],
  })) {
    test(name, async (t) => {
      const mock = await startMock(t)
      const error = await rejection(connect(t, { ...account(mock), private_key, private_key_passphrase }))
      assert.equal(error.errorCode, 'ConfigError')
      assert.match(error.message, message)
      const shown = inspect(error, { showHidden: true, depth: null })
      for (const secret of ['horse', pemBodyLines(private_key)[1]]) assert.ok(!shown.includes(secret))
      assert.deepEqual(mock.requests(), [])
    })
  }
})

describe('private_key_file', () => {
  test('is looked for in the working directory, then beside the profile', async (t) => {
    const home = process.cwd()
    t.after(() => process.chdir(home))
    const mock = await startMock(t)
    const [working, beside] = [temporaryDirectory(t), temporaryDirectory(t)]
    process.chdir(working)
    const profilePath = join(beside, 'profile.json')
    writeFileSync(profilePath, JSON.stringify({ ...account(mock), private_key_file: 'rsa_key.p8' }))
    await assert.rejects(connect(t, undefined, { profilePath }), { errorCode: 'ConfigError', message: /rsa_key\.p8/ })

    writeFileSync(join(beside, 'rsa_key.p8'), pem(key))
    await connect(t, undefined, { profilePath })
    assertSignedWith(mock, key)

    writeFileSync(join(working, 'rsa_key.p8'), pem(otherKey))
    await connect(t, undefined, { profilePath })
    assertSignedWith(mock, otherKey)
  })

  test('is read again when a token is refused, so a rotated key needs no restart', async (t) => {
    const mock = await startMock(t, { token: () => ({ body: 'old' }) })
    const private_key_file = join(temporaryDirectory(t), 'rsa_key.p8')
    writeFileSync(private_key_file, pem(key))
    const channel = await (await connect(t, { ...account(mock), private_key_file })).getElasticChannel()

    writeFileSync(private_key_file, pem(otherKey))
    const refusal = (code) => ({ status: 401, body: { code } })
    Object.assign(mock.script, {
      hostname: ({ bearer }) => (isSignedBy(bearer, otherKey) ? undefined : refusal('390144')),
      token: ({ bearer }) => (isSignedBy(bearer, otherKey) ? { body: 'new' } : refusal('390144')),
      append: ({ bearer }) => (bearer === 'new' ? undefined : refusal('390303')),
    })
    await channel.appendRowWithWait({ id: 0 })
    assertSignedWith(mock, otherKey)
  })
})
