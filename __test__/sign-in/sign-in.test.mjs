import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { fingerprint, newKey, pem, verifiedClaims } from '../support/keys.mjs'
import { formOf, scopedToken, startMock, startWithMock } from '../support/mock.mjs'
import { connect, emulate, foregroundKinds, rejection, start } from '../support/setup.mjs'

const key = newKey()
const TOKEN_TYPE = 'x-snowflake-authorization-token-type'

async function signInWithKey(t, properties) {
  const mock = await startMock(t)
  await connect(t, { url: mock.url, account: 'acct', user: 'loader', private_key: pem(key), ...properties })
  return mock.requests()
}

describe('a key pair', () => {
  test('signs both handshake calls', async (t) => {
    const [hostname, token] = await signInWithKey(t, { role: 'INGEST' })
    assert.deepEqual([hostname.method, token.method], ['GET', 'POST'])
    for (const { headers, bearer } of [hostname, token]) {
      assert.equal(headers[TOKEN_TYPE], 'KEYPAIR_JWT')
      const { sub, iss, scp, iat, exp } = verifiedClaims(bearer, key)
      assert.deepEqual([sub, iss, scp], ['ACCT.LOADER', `ACCT.LOADER.${fingerprint(key)}`, 'session:role:INGEST'])
      assert.ok(iat <= Date.now() / 1000 && exp > Date.now() / 1000 && exp - iat <= 3600)
    }
    assert.match(token.headers['content-type'], /^application\/x-www-form-urlencoded/)
    assert.equal(formOf(token).grant_type, 'urn:ietf:params:oauth:grant-type:jwt-bearer')
    assert.match(formOf(token).scope, /^127\.0\.0\.1(:\d+)?$/)
  })

  test('claims no role when none is set', async (t) => {
    const [hostname] = await signInWithKey(t)
    assert.equal('scp' in verifiedClaims(hostname.bearer, key), false)
  })

  for (const [account, user, sub] of [
    ['xy12345.us-east-1', 'loader', 'XY12345.LOADER'],
    ['xy12345.us-east-2.aws.privatelink', 'loader', 'XY12345.LOADER'],
    ['xy12345.east-us-2.azure', 'loader', 'XY12345.LOADER'],
    ['xy12345.us-central1.gcp', 'loader', 'XY12345.LOADER'],
    ['xy12345.privatelink', 'loader', 'XY12345.LOADER'],
    ['acme-prod.privatelink', 'loader', 'ACME-PROD.LOADER'],
    ['acme.prod', 'loader', 'ACME-PROD.LOADER'],
    ['Acme.Prod_EU2', 'loader', 'ACME-PROD_EU2.LOADER'],
    ['org-my_acct', 'first.last', 'ORG-MY_ACCT.FIRST.LAST'],
  ]) {
    test(`signs ${user} of ${account} as ${sub}`, async (t) => {
      const [hostname] = await signInWithKey(t, { account, user })
      assert.equal(verifiedClaims(hostname.bearer, key).sub, sub)
    })
  }

  test('that is refused rejects creation, showing the account, user and fingerprint', async (t) => {
    const { properties, requests } = await emulate(t)
    const error = await rejection(connect(t, { ...properties, private_key: pem(key) }))
    assert.deepEqual([error.errorCode, error.httpStatusCode, error.serverCode], ['SfApiAuthError', 401, '390144'])
    for (const part of [properties.account.toUpperCase(), properties.user.toUpperCase(), fingerprint(key)]) {
      assert.ok(error.message.includes(part), `${part} is not in: ${error.message}`)
    }
    assert.ok(requests.length <= 2)
  })
})

describe('a personal access token', () => {
  test('is exchanged for a scoped token', async (t) => {
    const { mock } = await startWithMock(t)
    const pat = mock.properties.personal_access_token
    const [hostname, token] = mock.requests()
    for (const { headers, bearer } of [hostname, token]) {
      assert.deepEqual([bearer, headers[TOKEN_TYPE]], [pat, 'PROGRAMMATIC_ACCESS_TOKEN'])
    }
    const { scope, ...form } = formOf(token)
    assert.match(scope, /^127\.0\.0\.1(:\d+)? session:role:INGEST$/)
    assert.deepEqual(form, {
      grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
      subject_token_type: 'programmatic_access_token',
      subject_token: pat,
    })
  })

  test('streams rows', async (t) => {
    const { channel, ids } = await start(t, { properties: { authorization_type: 'PAT', private_key: undefined } })
    await channel.appendRowWithWait({ id: 0 })
    assert.deepEqual(ids(), [0])
  })

  test('that is refused rejects creation', async (t) => {
    const { properties } = await emulate(t)
    const wrong = { ...properties, authorization_type: 'PAT', personal_access_token: 'wrong' }
    await assert.rejects(connect(t, wrong), { errorCode: 'SfApiAuthError' })
  })
})

describe('the handshake', () => {
  for (const [name, form] of Object.entries({
    'bare text': (host) => host,
    'text with a line end': (host) => `${host}\r\n`,
    JSON: (hostname) => ({ hostname }),
  })) {
    test(`reads the ingest host from ${name}`, async (t) => {
      const ingest = await startMock(t)
      const { mock, channel } = await startWithMock(t, { hostname: () => ({ body: form(`127.0.0.1:${ingest.port}`) }) })
      await channel.appendRowWithWait({ id: 0 })
      const kinds = (server) => server.requests().map((request) => request.kind)
      assert.deepEqual([kinds(mock), foregroundKinds(ingest.requests())], [['hostname', 'token'], ['append']])
    })
  }

  test("gives an ingest host without a port the account URL's", async (t) => {
    const { mock, channel } = await startWithMock(t, { hostname: () => ({ body: '127.0.0.1' }) })
    await channel.appendRowWithWait({ id: 0 })
    assert.equal(mock.requests('append').length, 1)
  })

  for (const [name, form] of Object.entries({
    'bare text labelled as JSON': (token) => token,
    'text with a line end': (token) => `${token}\n`,
    token: (token) => ({ token }),
    access_token: (access_token) => ({ access_token, token_type: 'Bearer' }),
  })) {
    test(`reads the scoped token from ${name}`, async (t) => {
      const token = scopedToken()
      const { mock, channel } = await startWithMock(t, { token: () => ({ body: form(token) }) })
      await channel.appendRowWithWait({ id: 0 })
      assert.equal(mock.requests('append')[0].bearer, token)
    })
  }

  for (const kind of ['hostname', 'token']) {
    test(`retries a ${kind} call through transient faults`, async (t) => {
      const emulator = await emulate(t)
      emulator.fault({ on: kind, status: 503 })
      await connect(t, emulator.properties)
      const calls = emulator.requests.filter((request) => request.kind === kind)
      assert.deepEqual(
        calls.map((request) => request.query),
        ['0', '1'].map((retryCount) => ({ requestId: calls[0].query.requestId, retryCount })),
      )
    })

    test(`rejects at a 403 from the ${kind} call`, async (t) => {
      const mock = await startMock(t, { [kind]: () => ({ status: 403, body: 'Forbidden' }) })
      await assert.rejects(connect(t, mock.properties), { errorCode: 'SfApiAuthError' })
      assert.equal(mock.requests(kind).length, 1)
    })

    test(`does not take a proxy's page or an empty reply for the ${kind}`, async (t) => {
      for (const body of ['<html>Please sign in</html>', '', { success: false }]) {
        const mock = await startMock(t, { [kind]: () => ({ body }) })
        await assert.rejects(connect(t, mock.properties, { connectTimeoutMs: 200 }), { name: 'StreamingIngestError' })
      }
    })
  }

  test('rejects an unknown account without retries', async (t) => {
    const mock = await startMock(t, { hostname: () => ({ status: 404, body: '<html>Not found</html>' }) })
    await assert.rejects(connect(t, mock.properties), { errorCode: 'SfApiNotFoundError', message: /account/ })
    assert.equal(mock.requests().length, 1)
  })

  for (const [name, fault] of [
    ['fails', { status: 503 }],
    ['resets', { reset: true }],
    ['never answers', { hang: true }],
  ]) {
    test(`gives up at connectTimeoutMs on a server that ${name}`, { timeout: 20_000 }, async (t) => {
      const emulator = await emulate(t)
      emulator.fault({ on: 'all', times: Infinity, ...fault })
      await assert.rejects(connect(t, emulator.properties, { connectTimeoutMs: 200 }), {
        errorCode: 'HttpRetriesExhaustedError',
      })
    })
  }
})
