// A saved connection beside variables and `properties` that say something else.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { connect } from 'snowfeed'
import { startConfiguration, toml, variables } from '../support/configuration.mjs'
import { openConnection } from '../support/connections.mjs'
import { isSignedBy, newKey, pem } from '../support/keys.mjs'
import { formOf, startMock } from '../support/mock.mjs'
import { captureLogs, setEnv } from '../support/setup.mjs'

const ISSUER = { other: () => ({ body: { access_token: 'issued' } }) }
const OAUTH = { authenticator: 'OAUTH', oauth_client_id: 'id' }
const OWN = 'SNOWFLAKE_CONNECTIONS_PROD'

async function setUp(t) {
  const [context, other] = [await startConfiguration(t, ISSUER), await startMock(t, ISSUER)]
  const save = (keys) => context.write('connections.toml', toml('prod', { ...context.address, ...keys }))
  async function signIn(keys, properties) {
    save(keys)
    await openConnection(t, { connectionName: 'prod', properties, connectTimeoutMs: 2000 }).ready()
    return context.lastSignIn()?.bearer
  }
  const logs = captureLogs(t)
  return { ...context, other, save, signIn, warnings: () => logs.map(({ message }) => message).join('\n') }
}

test("saved OAuth secrets do not go to a generic variable's endpoint", async (t) => {
  const { mock, other, signIn, warnings } = await setUp(t)
  setEnv(t, variables({ oauth_token_request_url: `${other.url}/token`, oauth_client_secret: 'generic' }))
  await signIn({ ...OAUTH, oauth_client_secret: 'saved' })
  await signIn({ ...OAUTH, oauth_refresh_token: 'saved' })
  await signIn(OAUTH, { oauth_client_secret: 'from code' })
  assert.deepEqual([mock.requests('other').length, other.requests()], [3, []])
  assert.match(warnings(), /Ignoring the OAuth endpoint/)

  await signIn({ authenticator: 'OAUTH' }, { oauth_client_id: 'id' })
  assert.equal(other.requests().length, 1)
})

test('generic variables do not replace a saved token', async (t) => {
  const { write, signIn } = await setUp(t)
  setEnv(t, variables({ token: 'generic', oauth_client_id: 'id', oauth_client_secret: 'generic' }))
  assert.equal(await signIn({ token_file_path: write('token', 'saved') }), 'saved')
  assert.equal(await signIn({ authenticator: 'OAUTH', token: 'saved too' }), 'saved too')
})

test('generic variables do not change how saved credentials sign in', async (t) => {
  const [{ mock, signIn }, key] = [await setUp(t), newKey()]
  setEnv(t, variables({ authenticator: 'PROGRAMMATIC_ACCESS_TOKEN', token: 'generic', oauth_refresh_token: 'generic' }))
  assert.ok(isSignedBy(await signIn({ private_key_raw: pem(key) }), key))
  await signIn({ ...OAUTH, oauth_client_secret: 'saved' })
  assert.equal(formOf(mock.requests('other')[0]).grant_type, 'client_credentials')
  await assert.rejects(signIn({ oauth_client_id: 'id', oauth_client_secret: 'saved' }), { errorCode: 'ConfigError' })

  setEnv(t, variables({ authenticator: 'SNOWFLAKE_JWT', private_key_raw: pem(key) }))
  assert.equal(await signIn({ token: 'saved' }), 'saved')
})

test('generic variables give no address to saved credentials', async (t) => {
  const { mock, other, signIn } = await setUp(t)
  const keys = { account: undefined, host: undefined, port: undefined, token: 'saved' }
  setEnv(t, variables({ url: other.url, account: 'other' }))
  await assert.rejects(signIn(keys), { errorCode: 'ConfigError', message: /url is missing.*connection prod/ })
  assert.equal(await signIn(keys, { url: mock.url }), 'saved')
  assert.equal(other.peakConnections(), 0)
})

test('generic variables do not change the port or the protocol of a saved host', async (t) => {
  const { mock, other, signIn } = await setUp(t)
  setEnv(t, variables({ port: other.port, protocol: 'ftp' }))
  await signIn({ host: mock.url, port: undefined, token: 'saved' })
  assert.equal(other.peakConnections(), 0)
})

test("the connection's own variables beat every spelling in the file", async (t) => {
  const { mock, other, write, signIn } = await setUp(t)
  const [key, private_key_file] = [newKey(), write('saved.p8', 'Not the key to use')]
  for (const [name, value] of Object.entries({ PATH: write('own.p8', pem(key)), RAW: pem(key) })) {
    setEnv(t, { [`${OWN}_PRIVATE_KEY_${name}`]: value })
    assert.ok(isSignedBy(await signIn({ private_key_file }), key), name)
    setEnv(t, { [`${OWN}_PRIVATE_KEY_${name}`]: undefined })
  }
  setEnv(t, variables({ host: other.url, token_file_path: write('token', 'own') }, OWN))
  await signIn({ url: mock.url, host: undefined, port: undefined, token: 'saved' })
  assert.equal(other.requests('token')[0].bearer, 'own')
})

test('properties that change the account and keep the address get a warning', async (t) => {
  const { mock, signIn, warnings } = await setUp(t)
  await signIn({ token: 'saved' }, { account: 'ACCT' })
  await signIn({ token: 'saved' }, { account: 'staging', url: mock.url })
  assert.equal(warnings(), '')
  await signIn({ token: 'saved' }, { account: 'staging' })
  assert.match(warnings(), /another account.*the host from the connection prod/)
})

test('properties that lose to an inherited url get a warning', async (t) => {
  const { mock, other, signIn, warnings } = await setUp(t)
  const keys = { url: mock.url, account: undefined, token: 'saved' }
  await signIn(keys, { host: mock.url })
  assert.equal(warnings(), '')
  await signIn(keys, { host: other.url })
  assert.match(warnings(), /another host.*the url from the connection prod/)
  await signIn(keys, { account: 'staging' })
  assert.match(warnings(), /another account.*the url from the connection prod/)
})

test("a host's own port beats an inherited one, and loses to one that overrides it", async (t) => {
  const { mock, other, signIn } = await setUp(t)
  await signIn({ token: 'saved' }, { host: other.url })
  await signIn({ token: 'saved', host: mock.url }, { port: other.port })
  setEnv(t, variables({ host: other.url }, OWN))
  await signIn({ token: 'saved' })
  assert.deepEqual([mock.requests(), other.requests('token').length], [[], 3])
})

test('a key in the file gets a warning only if it is surely a mistake', async (t) => {
  const { signIn, warnings } = await setUp(t)
  await signIn({ token: 'saved', warehouse: 'SMALL', application: 'Another tool' })
  assert.equal(warnings(), '')
  await signIn({ token: 'saved', rol: 'INGEST', binary_input_format: 'HEX' })
  assert.match(warnings(), /"rol".*"role"/)
  assert.match(warnings(), /"binary_input_format".*`properties`/)
})

test('a message names a key as its source spells it', async (t) => {
  const { mock, save } = await setUp(t)
  const assertRefused = (options, message) =>
    assert.throws(() => connect(options), { errorCode: 'ConfigError', message })
  for (const [keys, message] of [
    [{}, /Set private_key or private_key_file, or choose another authenticator\./],
    [{ authenticator: 'PROGRAMMATIC_ACCESS_TOKEN' }, /property token is missing/],
    [{ protocol: 'ftp' }, /^protocol must be/],
  ]) {
    save(keys)
    assertRefused({ connectionName: 'prod' }, message)
  }
  setEnv(t, variables({ url: mock.url, authenticator: 'PROGRAMMATIC_ACCESS_TOKEN' }))
  assertRefused({}, /SNOWFLAKE_TOKEN is missing/)
})
