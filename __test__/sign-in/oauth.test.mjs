import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { metricsText } from 'snowfeed'
import { formOf, startMock } from '../support/mock.mjs'
import { captureLogs, connect, emulate, rejection, setEnv, start, temporaryDirectory } from '../support/setup.mjs'

const OAUTH = { authorization_type: 'OAUTH' }
const CLIENT = { ...OAUTH, oauth_client_id: 'client-id', oauth_client_secret: 'client-secret-0123' }
const REFRESH = { ...CLIENT, oauth_refresh_token: 'refresh-token-0' }

// A container's usual files must not steer a test.
process.env.SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH = join(import.meta.dirname, 'absent')

/** A mock whose nth OAuth answer is the access token `access-token-<n>`, and whatever `extra(n)` gives. */
function startIssuer(t, extra = () => ({})) {
  let issued = 0
  return startMock(t, {
    other: () => ({ body: { access_token: `access-token-${++issued}`, expires_in: 600, ...extra(issued) } }),
  })
}

/** Makes the client sign in again, by refusing its scoped token once. */
async function forceSignIn(mock, client) {
  const replies = [{ status: 401, body: { code: '390303', message: 'expired' } }]
  mock.script.append = () => replies.shift()
  await (await client.getElasticChannel()).appendRowWithWait({ id: 1 })
}

function tokenFile(t, text) {
  const path = join(temporaryDirectory(t), 'token')
  writeFileSync(path, text)
  return path
}

function assertHidden(shown, secrets) {
  const text = inspect(shown, { depth: null, maxStringLength: null, maxArrayLength: null })
  for (const secret of secrets) assert.ok(!text.includes(secret), `${secret} is shown in ${text}`)
}

const bearers = (mock) => mock.requests('token').map((request) => request.bearer)

for (const [name, properties] of Object.entries({
  'an OAuth refresh token': OAUTH,
  'OAuth client credentials': { ...OAUTH, oauth_refresh_token: undefined },
  'an SPCS token': { authorization_type: 'SPCS' },
})) {
  test(`rows land with ${name}, before and after the scoped token expires`, async (t) => {
    const { emulator, channel, ids, requests } = await start(t, { properties })
    await channel.appendRowWithWait({ id: 1 })
    emulator.fault({ expireTokens: true })
    await channel.appendRowWithWait({ id: 2 })
    assert.deepEqual(ids(), [1, 2])
    assert.deepEqual(
      requests('token').map(({ headers }) => headers['x-snowflake-authorization-token-type']),
      ['OAUTH', 'OAUTH'],
    )
  })
}

test('each sign-in gets a new access token, with the newest refresh token', async (t) => {
  const mock = await startIssuer(t, (issued) => (issued === 1 ? { refresh_token: 'rotated &=+' } : {}))
  const client = await connect(t, { ...mock.properties, ...REFRESH })
  await forceSignIn(mock, client)
  await forceSignIn(mock, client)

  assert.deepEqual(bearers(mock), ['access-token-1', 'access-token-2', 'access-token-3'])
  assert.deepEqual(
    mock.requests('other').map(formOf),
    ['refresh-token-0', 'rotated &=+', 'rotated &=+'].map((refresh_token) => ({
      grant_type: 'refresh_token',
      refresh_token,
      scope: 'session:role:INGEST',
    })),
  )
})

for (const [name, rotate, count] of [
  ['rotates the refresh token gets one warning', (issued) => `rotated-${issued}`, 1],
  ['repeats the refresh token gets no warning', () => REFRESH.oauth_refresh_token, 0],
]) {
  test(`a provider that ${name} about restarts`, async (t) => {
    const logs = captureLogs(t)
    const mock = await startIssuer(t, (issued) => ({ refresh_token: rotate(issued) }))
    const client = await connect(t, { ...mock.properties, ...REFRESH })
    await forceSignIn(mock, client)
    await forceSignIn(mock, client)
    await client.close()
    const warnings = logs.filter(({ level, message }) => level === 'warn' && /refresh.token/i.test(message))
    assert.equal(warnings.length, count)
    assertHidden(logs, ['rotated-', 'refresh-token-0'])
  })
}

for (const [grant, credentials] of Object.entries({ 'a refresh token': REFRESH, 'client credentials': CLIENT })) {
  test(`with ${grant}, the scope may be replaced or left out`, async (t) => {
    const mock = await startIssuer(t)
    for (const [properties, scope] of [
      [{}, 'session:role:INGEST'],
      [{ oauth_include_scope: true }, 'session:role:INGEST'],
      [{ oauth_scope: 'api://ingest/.default offline_access' }, 'api://ingest/.default offline_access'],
      [{ oauth_scope: 'ingest', role: undefined }, 'ingest'],
      [{ oauth_include_scope: false }, undefined],
      [{ oauth_include_scope: 'false' }, undefined],
    ]) {
      await connect(t, { ...mock.properties, ...credentials, ...properties })
      assert.equal(formOf(mock.requests('other').at(-1)).scope, scope, inspect(properties))
    }
    assert.match(formOf(mock.requests('token').at(-1)).scope, / session:role:INGEST$/)
  })
}

test('a scope that is both given and left out is refused before any request', async (t) => {
  const mock = await startIssuer(t)
  for (const mistake of [{ oauth_scope: 'ingest', oauth_include_scope: false }, { oauth_include_scope: 'perhaps' }]) {
    const creating = connect(t, { ...mock.properties, ...CLIENT, ...mistake })
    await assert.rejects(creating, { errorCode: 'ConfigError', message: /oauth_include_scope/ })
  }
  assert.deepEqual(mock.requests(), [])
})

test('a rotated refresh token is kept when the rest of that sign-in fails', async (t) => {
  const mock = await startIssuer(t, (issued) => ({ refresh_token: `refresh-token-${issued}` }))
  const failures = [{ status: 503 }]
  mock.script.token = () => failures.shift()
  await forceSignIn(mock, await connect(t, { ...mock.properties, ...REFRESH }))
  const used = mock.requests('other').map((request) => formOf(request).refresh_token)
  assert.ok(used.length > 1)
  assert.deepEqual(
    used,
    [...used.keys()].map((index) => `refresh-token-${index}`),
  )
})

test('with an external endpoint, Snowflake sees only the access token', async (t) => {
  const [issuer, mock] = [await startIssuer(t), await startMock(t)]
  await connect(t, { ...mock.properties, ...REFRESH, oauth_token_endpoint: `${issuer.url}/v1/token?tenant=a` })

  const [request] = issuer.requests()
  assert.deepEqual([issuer.requests().length, request.path, request.query], [1, '/v1/token', { tenant: 'a' }])
  assert.equal(request.headers.authorization, `Basic ${btoa('client-id:client-secret-0123')}`)
  assert.deepEqual(bearers(mock), ['access-token-1'])
  assert.deepEqual(mock.requests('other'), [])
})

test('an endpoint that is neither https nor loopback, or a missing secret, is refused before any request', async (t) => {
  const mock = await startIssuer(t)
  // Should the check fail, the request ends at the mock.
  setEnv(t, { HTTP_PROXY: mock.url })
  for (const mistake of [
    { oauth_token_endpoint: 'http://issuer.invalid/token' },
    { oauth_token_endpoint: 'not a URL' },
    { oauth_client_id: undefined },
    { oauth_client_secret: undefined },
  ]) {
    const error = await rejection(connect(t, { ...mock.properties, ...REFRESH, ...mistake }))
    assert.equal(error.errorCode, 'ConfigError', error.message)
    assert.ok(error.message.includes(Object.keys(mistake)[0]), error.message)
  }
  assert.deepEqual(mock.requests(), [])
})

test('a refused secret or refresh token fails at once and names the cause', async (t) => {
  const emulator = await emulate(t)
  const causes = { oauth_client_secret: /invalid_client/, oauth_refresh_token: /invalid_grant/ }
  for (const [key, cause] of Object.entries(causes)) {
    const error = await rejection(connect(t, { ...emulator.properties, ...OAUTH, [key]: 'mistyped-secret' }))
    assert.equal(error.errorCode, 'SfApiAuthError', error.message)
    assert.match(error.message, cause)
    assertHidden(error, ['mistyped-secret'])
  }
})

test('an outage of the OAuth endpoint is waited out', async (t) => {
  const emulator = await emulate(t)
  for (const fault of [{ status: 503 }, { status: 429 }, { reset: true }]) emulator.fault({ on: 'oauth', ...fault })
  await connect(t, { ...emulator.properties, ...OAUTH })
  const statuses = emulator.requests.filter(({ kind }) => kind === 'oauth').map(({ status }) => status)
  assert.deepEqual(statuses, [503, 429, null, 200])
})

test('no OAuth secret is shown, even when a server quotes it', async (t) => {
  const logs = captureLogs(t)
  const secrets = ['client-secret-0123', btoa('client-id:client-secret-0123'), 'refresh-token-', 'access-token-']
  const quoteGrant = (request) => `${request.headers.authorization} ${request.body} client-secret-0123`
  const scripts = [
    { other: (request) => ({ status: 400, body: { error: 'invalid_grant', error_description: quoteGrant(request) } }) },
    { other: (request) => ({ status: 500, body: quoteGrant(request) }) },
    { other: () => ({ body: { accessToken: 'access-token-misnamed' } }) },
    { hostname: ({ bearer }) => ({ status: 401, body: { code: '390303', message: `Refused ${bearer}` } }) },
  ]
  for (const script of scripts) {
    const mock = await startIssuer(t)
    Object.assign(mock.script, script)
    assertHidden(await rejection(connect(t, { ...mock.properties, ...REFRESH }, { connectTimeoutMs: 500 })), secrets)
  }
  const client = await connect(t, { ...(await startIssuer(t)).properties, ...REFRESH })
  assertHidden([client, logs, metricsText()], secrets)
})

test('the SPCS token is read again at each sign-in, without its line ending', async (t) => {
  const mock = await startMock(t)
  const spcs_token_path = tokenFile(t, 'first\n')
  const client = await connect(t, { url: mock.url, account: 'acct', authorization_type: 'SPCS', spcs_token_path })
  writeFileSync(spcs_token_path, 'second')
  await forceSignIn(mock, client)
  assert.deepEqual(bearers(mock), ['first', 'second'])
})

test('SNOWFLAKE_SPCS_TOKEN_PATH overrides spcs_token_path', async (t) => {
  const mock = await startMock(t)
  setEnv(t, { SNOWFLAKE_SPCS_TOKEN_PATH: tokenFile(t, 'from-variable') })
  await connect(t, { ...mock.properties, authorization_type: 'SPCS', spcs_token_path: tokenFile(t, 'from-property') })
  assert.deepEqual(bearers(mock), ['from-variable'])
})

test('a missing or empty SPCS token file is named in the error', async (t) => {
  const mock = await startMock(t)
  for (const spcs_token_path of [join(temporaryDirectory(t), 'absent'), tokenFile(t, '\n')]) {
    const properties = { ...mock.properties, authorization_type: 'SPCS', spcs_token_path }
    const error = await rejection(connect(t, properties, { connectTimeoutMs: 500 }))
    assert.equal(error.errorCode, 'AuthTokenError', error.message)
    assert.ok(error.message.includes(spcs_token_path), error.message)
  }
  assert.deepEqual(mock.requests(), [])
})

test('a refused SPCS token is not shown', async (t) => {
  const logs = captureLogs(t)
  const hostname = ({ bearer }) => ({ status: 401, body: { code: '390303', message: `Refused ${bearer}` } })
  const { properties } = await startMock(t, { hostname })
  const spcs = { authorization_type: 'SPCS', spcs_token_path: tokenFile(t, 'container-secret') }
  const error = await rejection(connect(t, { ...properties, ...spcs }))
  assert.equal(error.errorCode, 'SfApiAuthError')
  assertHidden([error, logs], ['container-secret'])
})
