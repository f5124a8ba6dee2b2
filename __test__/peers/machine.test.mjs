// What needs the machine's own means: OpenSSL's command, and a network namespace.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { test } from 'node:test'
import { isSignedBy, newKey, pem } from '../support/keys.mjs'
import { startMock } from '../support/mock.mjs'
import { connect } from '../support/setup.mjs'
import { pythonSdkObstacle, runIsolated } from './support.mjs'

test("a key under OpenSSL's older Triple-DES scheme signs, and a wrong passphrase says so", async (t) => {
  const key = newKey()
  const args = 'pkcs8 -topk8 -v1 PBE-SHA1-3DES -passout pass:horse'.split(' ')
  const { error, stdout: private_key } = spawnSync('openssl', args, { input: pem(key), encoding: 'utf8' })
  if (error) return t.skip('openssl is not installed')
  const mock = await startMock(t)
  const withPassphrase = (private_key_passphrase) =>
    connect(t, { url: mock.url, account: 'acct', user: 'loader', private_key, private_key_passphrase })
  await withPassphrase('horse')
  assert.ok(isSignedBy(mock.requests('token')[0].bearer, key))
  await assert.rejects(withPassphrase('zebra'), { errorCode: 'ConfigError', message: /passphrase is wrong/ })
})

test('NO_PROXY is honoured, a name that does not resolve is named, and plain http is refused', async (t) => {
  const obstacle = pythonSdkObstacle()
  if (obstacle && !obstacle.installable) return t.skip(obstacle.reason)
  const { direct, plain, proxied } = await runIsolated(new URL('unroutable.mjs', import.meta.url), {})
  assert.deepEqual(proxied, ['proxied.invalid:443'])
  assert.match(direct, /account\.direct\.invalid does not resolve/)
  assert.match(plain, /must use https/)
})
