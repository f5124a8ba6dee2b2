import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { newKey } from '../support/keys.mjs'
import { assertRefused, bearer, connect, exchange, JWT_BEARER, keyPairJwt, ndjson, send, start } from './rest.mjs'

const PAT_FORM = {
  grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
  scope: '127.0.0.1 session:role:EMULATOR_ROLE',
  subject_token_type: 'programmatic_access_token',
}

const hostname = (emulator, headers) => send(emulator, 'GET', '/v2/streaming/hostname', { headers })
const claimsOf = (jwt) => JSON.parse(Buffer.from(jwt.split('.')[1], 'base64url'))

test('the handshake answers in bare text, with a scoped token that lasts an hour', async (t) => {
  const emulator = await start(t)
  const headers = bearer(keyPairJwt(emulator.properties), 'KEYPAIR_JWT')
  assert.equal((await hostname(emulator, headers)).text, '127.0.0.1')

  const reply = await exchange(emulator, headers, { grant_type: JWT_BEARER, scope: '127.0.0.1' })
  assert.equal(reply.headers['content-type'], 'application/json')
  assert.match(reply.text, /^[\w-]+\.[\w-]+\.[\w-]+$/)
  assert.ok(Math.abs(claimsOf(reply.text).exp - (Date.now() / 1000 + 3600)) < 60)
})

test('each defect of a key-pair JWT is refused by name on both handshake calls', async (t) => {
  const emulator = await start(t)
  const now = Math.floor(Date.now() / 1000)
  const defects = [
    [{ signingKey: newKey() }, /signature/],
    [{ alg: 'none' }, /RS256/],
    [{ claims: { sub: 'emulator.emulator_user' } }, /sub must/],
    [{ claims: { iss: 'EMULATOR.EMULATOR_USER.SHA256:AAAA' } }, /fingerprint/],
    [{ claims: { iat: now - 100, exp: now - 1 } }, /expired/],
    [{ claims: { iat: now, exp: now + 3601 } }, /more than an hour/],
    [{ claims: { iat: now + 600, exp: now + 1200 } }, /future/],
    [{ claims: { exp: undefined } }, /must be numbers/],
  ]
  for (const [defect, message] of defects) {
    const headers = bearer(keyPairJwt(emulator.properties, defect), 'KEYPAIR_JWT')
    assertRefused(await hostname(emulator, headers), 401, '390144', message)
    assertRefused(await exchange(emulator, headers, { grant_type: JWT_BEARER, scope: '127.0.0.1' }), 401, '390144')
  }
  assertRefused(await hostname(emulator, bearer('a.b.c', 'KEYPAIR_JWT')), 401, '390144', /not a JWT/)
})

test('iat and exp may be in milliseconds', async (t) => {
  const emulator = await start(t)
  const iat = Date.now()
  const lasting = (lifetimeMs) => bearer(keyPairJwt(emulator.properties, { claims: { iat, exp: iat + lifetimeMs } }))
  assert.equal((await hostname(emulator, lasting(3_600_000))).status, 200)
  assertRefused(await hostname(emulator, lasting(3_600_001)), 401, '390144', /more than an hour/)
  assertRefused(await hostname(emulator, lasting(-1)), 401, '390144', /expired/)
})

test('the bearer token is required, and its type is optional but must be known', async (t) => {
  const emulator = await start(t)
  const jwt = keyPairJwt(emulator.properties)
  assertRefused(await hostname(emulator, {}), 401, '390101')
  assertRefused(await hostname(emulator, bearer(jwt, 'PASSWORD')), 401, '390146')
  assert.equal((await hostname(emulator, bearer(jwt))).status, 200)
  assert.equal((await hostname(emulator, bearer(emulator.properties.personal_access_token))).status, 200)
})

test('a personal access token is exchanged with or without subject_token', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  const pat = emulator.properties.personal_access_token
  for (const form of [PAT_FORM, { ...PAT_FORM, subject_token: pat }]) {
    const token = await exchange(emulator, bearer(pat, 'PROGRAMMATIC_ACCESS_TOKEN'), form)
    assert.equal((await append(ndjson({ A: 1 }), { headers: bearer(token.text, 'OAUTH') })).status, 200)
  }
  const refused = await exchange(emulator, bearer('mistyped-secret', 'PROGRAMMATIC_ACCESS_TOKEN'), PAT_FORM)
  assertRefused(refused, 401, '394400')
  assert.doesNotMatch(refused.text, /mistyped-secret/)
})

test('the exchange form must suit the credential and name the ingest host', async (t) => {
  const emulator = await start(t)
  const keyPair = bearer(keyPairJwt(emulator.properties), 'KEYPAIR_JWT')
  const pat = bearer(emulator.properties.personal_access_token, 'PROGRAMMATIC_ACCESS_TOKEN')
  const mistakes = [
    [keyPair, PAT_FORM, /grant_type/],
    [keyPair, { grant_type: JWT_BEARER }, /scope/],
    [keyPair, { grant_type: JWT_BEARER, scope: 'elsewhere.invalid' }, /scope/],
    [
      { ...keyPair, 'content-type': 'application/json' },
      { grant_type: JWT_BEARER, scope: '127.0.0.1' },
      /Content-Type/,
    ],
    [pat, { ...PAT_FORM, grant_type: JWT_BEARER }, /grant_type/],
    [pat, { ...PAT_FORM, subject_token_type: 'access_token' }, /subject_token_type/],
    [pat, { ...PAT_FORM, subject_token: 'another' }, /subject_token must/],
  ]
  for (const [headers, form, message] of mistakes) {
    assertRefused(await exchange(emulator, headers, form), 400, 'INVALID_REQUEST', message)
  }
})

test('every call on the ingest host needs a scoped token', async (t) => {
  const emulator = await start(t)
  const client = await connect(emulator)
  const wrongCredentials = [
    bearer(keyPairJwt(emulator.properties), 'OAUTH'),
    bearer(emulator.properties.personal_access_token, 'OAUTH'),
    bearer(client.token, 'KEYPAIR_JWT'),
    bearer(client.token.slice(0, -4), 'OAUTH'),
  ]
  for (const headers of wrongCredentials) {
    assertRefused(await client.append(ndjson({ A: 1 }), { headers }), 401, '390303')
    assertRefused(await client.status('CUSTOM', ['ELASTIC'], headers), 401, '390303')
    assertRefused(await client.pipeInfo('CUSTOM', headers), 401, '390303')
  }
  assert.deepEqual(emulator.rows('EVENTS'), [])
})

test('a scoped token is refused from its exp on', async (t) => {
  const { append, token } = await connect(await start(t))
  const expiryMs = claimsOf(token).exp * 1000
  const now = t.mock.method(Date, 'now', () => expiryMs - 1)
  assert.equal((await append(ndjson({ A: 1 }))).status, 200)
  now.mock.mockImplementation(() => expiryMs)
  assertRefused(await append(ndjson({ A: 1 })), 401, '390303', /expired/)
})

test('one emulator can be the ingest host for a token from another', async (t) => {
  const { token } = await connect(await start(t))
  const { append } = await connect(await start(t))
  assert.equal((await append(ndjson({ A: 1 }), { headers: bearer(token, 'OAUTH') })).status, 200)
})

const OAUTH_FORM = { ...PAT_FORM, subject_token_type: 'urn:ietf:params:oauth:token-type:access_token' }

function requestAccessToken(emulator, form, basic) {
  const authorization = basic && `Basic ${btoa(basic)}`
  return send(emulator, 'POST', '/oauth/token-request', {
    headers: { 'content-type': 'application/x-www-form-urlencoded', authorization },
    body: String(new URLSearchParams(form)),
  })
}

test('both OAuth grants give an access token that signs in until it expires, but does not ingest', async (t) => {
  const emulator = await start(t)
  const { append } = await connect(emulator)
  const { oauth_client_id: id, oauth_client_secret: secret, oauth_refresh_token } = emulator.properties
  const grants = [
    [{ grant_type: 'refresh_token', refresh_token: oauth_refresh_token }, `${id}:${secret}`],
    [{ grant_type: 'client_credentials' }, `${id}:${secret}`],
    [{ grant_type: 'client_credentials', client_id: id, client_secret: secret }],
  ]
  for (const [form, basic] of grants) {
    const { access_token, expires_in } = JSON.parse((await requestAccessToken(emulator, form, basic)).text)
    const headers = bearer(access_token, 'OAUTH')
    assert.equal((await exchange(emulator, headers, OAUTH_FORM)).status, 200)
    assertRefused(await append(ndjson({ A: 1 }), { headers }), 401, '390303')

    const expiryMs = Date.now() + expires_in * 1000
    const now = t.mock.method(Date, 'now', () => expiryMs)
    assertRefused(await hostname(emulator, headers), 401, '390303')
    now.mock.restore()
  }
})

test('each defect of an OAuth request gets its own error', async (t) => {
  const emulator = await start(t)
  const { oauth_client_id: id, oauth_client_secret: secret, oauth_refresh_token } = emulator.properties
  const refresh = { grant_type: 'refresh_token', refresh_token: oauth_refresh_token }
  const defects = [
    [refresh, undefined, 401, 'invalid_client'],
    [refresh, `${id}:wrong`, 401, 'invalid_client'],
    [{ grant_type: 'client_credentials', client_id: id, client_secret: 'wrong' }, undefined, 401, 'invalid_client'],
    [{ ...refresh, refresh_token: 'wrong' }, `${id}:${secret}`, 400, 'invalid_grant'],
    [{ grant_type: 'password' }, `${id}:${secret}`, 400, 'unsupported_grant_type'],
    [{ ...refresh, scope: 'ROLE' }, `${id}:${secret}`, 400, 'invalid_scope'],
  ]
  for (const [form, basic, status, error] of defects) {
    const reply = await requestAccessToken(emulator, form, basic)
    assert.deepEqual([reply.status, JSON.parse(reply.text).error], [status, error])
  }
})

test('the token in the SPCS file is exchanged like an access token', async (t) => {
  const emulator = await start(t)
  const token = readFileSync(emulator.properties.spcs_token_path, 'utf8')
  assert.equal((await exchange(emulator, bearer(token, 'OAUTH'), { ...OAUTH_FORM, scope: '127.0.0.1' })).status, 200)
  assertRefused(await hostname(emulator, bearer(`${token}x`, 'OAUTH')), 401, '390303')
})
