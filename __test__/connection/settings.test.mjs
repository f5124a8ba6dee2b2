// The keys of Snowflake's own tools mean the same as variables and in a TOML file.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { connect } from 'snowfeed'
import { startConfiguration, toml, variables } from '../support/configuration.mjs'
import { BOUNDED, openConnection } from '../support/connections.mjs'
import { newKey, pem, verifiedClaims } from '../support/keys.mjs'
import { formOf } from '../support/mock.mjs'
import { emulate, setEnv } from '../support/setup.mjs'

const TOKEN_TYPE = 'x-snowflake-authorization-token-type'
const key = newKey()
const encrypted = pem(key, { cipher: 'aes-256-cbc', passphrase: 'correct horse' })

const SOURCES = {
  'as variables': (t, _, keys) => setEnv(t, variables(keys)),
  'in connections.toml': (_, write, keys) => write('connections.toml', toml('default', keys)),
}

for (const [source, provide] of Object.entries(SOURCES)) {
  async function setUp(t) {
    const context = await startConfiguration(t, {
      other: () => ({ body: { access_token: 'issued', expires_in: 600 } }),
    })
    const configure = (keys) => provide(t, context.write, { ...context.address, ...keys })
    async function signIn(keys) {
      configure(keys)
      await openConnection(t).ready()
      return context.lastSignIn()
    }
    return { ...context, configure, signIn }
  }

  describe(source, BOUNDED, () => {
    for (const [name, keysFor] of Object.entries({
      private_key_raw: () => ({ private_key_raw: pem(key), authenticator: 'SNOWFLAKE_JWT' }),
      private_key: () => ({ private_key: pem(key) }),
      private_key_file: (write) => ({ private_key_file: write('key.p8', pem(key)) }),
      private_key_path: (write) => ({ private_key_path: write('key.p8', pem(key)), authenticator: 'snowflake_jwt' }),
      'a key file under ~': (write) => write('keys/key.p8', pem(key)) && { private_key_file: '~/keys/key.p8' },
      private_key_file_pwd: (write) => ({
        private_key_file: write('key.p8', encrypted),
        private_key_file_pwd: 'correct horse',
      }),
    })) {
      test(`${name} signs in with a key pair`, async (t) => {
        const { write, signIn } = await setUp(t)
        const { sub, scp } = verifiedClaims((await signIn({ role: 'INGEST', ...keysFor(write) })).bearer, key)
        assert.deepEqual([sub, scp], ['ACCT.LOADER', 'session:role:INGEST'])
      })
    }

    for (const variable of ['PRIVATE_KEY_PASSPHRASE', 'SNOWFLAKE_PRIVATE_KEY_PASSPHRASE']) {
      test(`an encrypted key opens with ${variable}`, async (t) => {
        const { signIn } = await setUp(t)
        setEnv(t, { [variable]: 'correct horse' })
        assert.equal(verifiedClaims((await signIn({ private_key_raw: encrypted })).bearer, key).sub, 'ACCT.LOADER')
      })
    }

    const PAT = 'PROGRAMMATIC_ACCESS_TOKEN'
    for (const [name, type, keysFor] of [
      ['pat', PAT, () => ({ pat: 'given' })],
      ['token', PAT, () => ({ authenticator: PAT, token: 'given' })],
      ['token_file_path', PAT, (write) => ({ authenticator: PAT, token_file_path: write('token', 'given\n') })],
      ['token', 'OAUTH', () => ({ authenticator: 'oauth', token: 'given' })],
      ['token_file_path', 'OAUTH', (write) => ({ authenticator: 'OAUTH', token_file_path: write('token', 'given\n') })],
    ]) {
      test(`${name} signs in as ${type}`, async (t) => {
        const { write, signIn } = await setUp(t)
        const { bearer, headers } = await signIn(keysFor(write))
        assert.deepEqual([bearer, headers[TOKEN_TYPE]], ['given', type])
      })
    }

    test('OAuth client credentials are exchanged for an access token', async (t) => {
      const { mock, signIn } = await setUp(t)
      const { bearer } = await signIn({
        authenticator: 'OAUTH_CLIENT_CREDENTIALS',
        oauth_client_id: 'id',
        oauth_client_secret: 'secret',
        oauth_token_request_url: `${mock.url}/v1/token`,
        oauth_scope: 'ingest',
      })
      const [request] = mock.requests('other')
      const form = { grant_type: 'client_credentials', client_id: 'id', client_secret: 'secret', scope: 'ingest' }
      assert.deepEqual([bearer, request.path, formOf(request)], ['issued', '/v1/token', form])
    })

    test('url stands for host, port and protocol', async (t) => {
      const { mock, signIn } = await setUp(t)
      const { headers } = await signIn({
        url: mock.url,
        host: undefined,
        port: undefined,
        protocol: undefined,
        pat: 'a',
      })
      assert.equal(headers.host, `127.0.0.1:${mock.port}`)
    })

    test('the account is enough of an address', async (t) => {
      const { mock, configure } = await setUp(t)
      configure({ host: undefined, port: undefined, protocol: undefined, pat: 'a' })
      // The URL that follows is not on loopback, so this connection must not be used.
      await connect().close()
      assert.equal(mock.peakConnections(), 0)
    })

    test('a way of signing in that streaming lacks is refused', async (t) => {
      const { configure } = await setUp(t)
      for (const authenticator of ['externalbrowser', 'USERNAME_PASSWORD_MFA']) {
        configure({ authenticator, private_key: pem(key) })
        assert.throws(() => connect(), { errorCode: 'ConfigError', message: /authenticator/i })
      }
    })

    test('a password alone is refused, with a pointer to keys', async (t) => {
      const { configure } = await setUp(t)
      configure({ password: 'hunter2' })
      assert.throws(() => connect(), { errorCode: 'ConfigError', message: /^(?!.*hunter2).*key/is })
    })
  })
}

describe('a saved connection', BOUNDED, () => {
  test('keeps its own address and way of signing in, whatever the variables say', async (t) => {
    const [{ write, address, lastSignIn }, other] = [await startConfiguration(t), await emulate(t)]
    write('connections.toml', toml('prod', { ...address, token: 'saved' }))
    setEnv(t, { SNOWFLAKE_URL: other.url, SNOWFLAKE_PRIVATE_KEY: pem(key) })
    await openConnection(t, { connectionName: 'prod' }).ready()
    assert.deepEqual([lastSignIn().bearer, other.requests], ['saved', []])
  })

  test('with a password signs in with a key from `properties`', async (t) => {
    const { write, address, lastSignIn } = await startConfiguration(t)
    write('connections.toml', toml('prod', { ...address, password: 'hunter2' }))
    await openConnection(t, { connectionName: 'prod', properties: { private_key: pem(key) } }).ready()
    assert.equal(verifiedClaims(lastSignIn().bearer, key).sub, 'ACCT.LOADER')
  })

  test('can leave the OAuth scope out', async (t) => {
    const other = () => ({ body: { access_token: 'issued', expires_in: 600 } })
    const { write, address, mock } = await startConfiguration(t, { other })
    const oauth = { oauth_client_id: 'id', oauth_client_secret: 'secret', oauth_token_endpoint: `${mock.url}/idp` }
    const keys = { ...address, ...oauth, authenticator: 'OAUTH', role: 'INGEST', oauth_include_scope: false }
    write('connections.toml', toml('default', keys))
    await openConnection(t).ready()
    assert.deepEqual(
      mock.requests('other').map((request) => [request.path, formOf(request).scope]),
      [['/idp', undefined]],
    )
  })
})
