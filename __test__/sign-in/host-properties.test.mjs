// The properties that programs written for Snowflake's SDK give in place of `url`.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { connect } from 'snowfeed'
import { privateCa } from '../support/certificates.mjs'
import { startConfiguration, toml } from '../support/configuration.mjs'
import { openConnection } from '../support/connections.mjs'
import { newKey, pem, verifiedClaims } from '../support/keys.mjs'
import { startMock } from '../support/mock.mjs'
import { startProxy } from '../support/proxy.mjs'
import { captureLogs, setEnv } from '../support/setup.mjs'

const PAT = { account: 'acct', authorization_type: 'PAT', personal_access_token: 'pat' }
const partsOf = (mock) => ({ scheme: 'http', host: '127.0.0.1', port: mock.port })
const signIns = (mock) => mock.requests('token').length

test('scheme, host and port come before the account, in a profile and in properties', async (t) => {
  const { mock, write } = await startConfiguration(t)
  const logs = captureLogs(t)
  for (const change of [{}, { port: String(mock.port) }, { scheme: 'HTTP' }, { url: '' }]) {
    const properties = { ...PAT, ...partsOf(mock), ...change }
    await openConnection(t, { properties, connectTimeoutMs: 2000 }).ready()
    await openConnection(t, { profilePath: write('profile.json', JSON.stringify(properties)) }).ready()
  }
  assert.deepEqual([signIns(mock), logs], [8, []])
})

test('host alone means https and port 443', async (t) => {
  const host = 'acct.snowfeed.invalid'
  const { caFile, tls } = privateCa(t, [host])
  const proxy = await startProxy(t, (await startMock(t, {}, tls)).port)
  setEnv(t, { HTTPS_PROXY: proxy.url, SSL_CERT_FILE: caFile })
  await openConnection(t, { properties: { ...PAT, host } }).ready()
  assert.deepEqual(proxy.targets(), [`${host}:443`])
})

test('url comes before host, whichever source gave each', async (t) => {
  const [{ mock, write }, other] = [await startConfiguration(t), await startMock(t)]
  const [url, parts] = [{ url: mock.url }, partsOf(other)]
  for (const [saved, properties] of [
    [url, parts],
    [parts, url],
    [url, { scheme: 'ftp', port: 0 }],
  ]) {
    const profilePath = write('profile.json', JSON.stringify({ ...PAT, ...saved }))
    await openConnection(t, { profilePath, properties }).ready()
  }
  assert.deepEqual([signIns(mock), other.requests()], [3, []])
})

test("properties override a saved connection's host and port", async (t) => {
  const [{ mock, write, withToken }, other] = [await startConfiguration(t), await startMock(t)]
  write('connections.toml', toml('prod', withToken('pat')))
  await openConnection(t, { connectionName: 'prod', properties: partsOf(other) }).ready()
  assert.deepEqual([signIns(mock), signIns(other)], [0, 1])
})

test('a bad scheme, host, port or account is refused before any request', async (t) => {
  const { mock } = await startConfiguration(t)
  for (const [change, message] of [
    ...[0, 65536, -1, 1.5, 'abc', true].map((port) => [{ port }, /^port must be/]),
    [{ scheme: 'ftp' }, /^scheme must be/],
    [{ host: 'two words' }, /host is not a host name/],
    [{ host: 'acct.snowfeed.invalid' }, /must use https/],
    [{ authorization_type: 'JWT', account: 'myorg/acct' }, /account is not an account identifier/],
  ]) {
    const properties = { ...PAT, ...partsOf(mock), ...change }
    assert.throws(() => connect({ properties }), { errorCode: 'ConfigError', message })
  }
  assert.equal(mock.peakConnections(), 0)
})

test('beside a url, an account signs with its name, whatever surrounds that', async (t) => {
  const [{ mock, lastSignIn }, key] = [await startConfiguration(t), newKey()]
  for (const [account, name] of [
    ['https://myorg-acct.snowflakecomputing.com/', 'MYORG-ACCT'],
    ...['/', '.', '.aws:443'].map((end) => [`xy12345.us-east-1${end}`, 'XY12345']),
  ]) {
    await openConnection(t, { properties: { url: mock.url, account, user: 'loader', private_key: pem(key) } }).ready()
    assert.equal(verifiedClaims(lastSignIn().bearer, key).sub, `${name}.LOADER`)
  }
})

test('spcs_service_token_path names the second token, unless its variable does', async (t) => {
  const { mock, write, lastSignIn } = await startConfiguration(t)
  const paths = { spcs_token_path: write('token', 'first'), spcs_service_token_path: write('second', 'property') }
  async function secondToken() {
    await openConnection(t, { properties: { url: mock.url, authorization_type: 'SPCS', ...paths } }).ready()
    return lastSignIn().headers['x-snowflake-spcs-token']
  }
  assert.equal(await secondToken(), 'property')
  setEnv(t, { SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH: write('third', 'variable') })
  assert.equal(await secondToken(), 'variable')
})
