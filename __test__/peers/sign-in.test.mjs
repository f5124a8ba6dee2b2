// snowfeed's sign-in requests must equal the SDK's, but for these deliberate differences:
// - A personal access token is repeated in `subject_token`, as in RFC 8693 and in REST clients known to work.
// - A JWT's `iat` and `exp` are in seconds, as in RFC 7519 and Snowflake's documentation. The SDK's are milliseconds.
// - The SDK adds `requestId` and `retryCount` to the query, so queries are not compared. Nor are headers that
//   carry no credential, such as `User-Agent`.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { requirePythonSdk, runIsolated } from './support.mjs'

const OAUTH_CLIENT = ['oauth_client_id', 'oauth_client_secret']
const METHODS = [
  { name: 'a key pair', type: 'JWT', keys: ['private_key'] },
  { name: 'a personal access token', type: 'PAT', keys: ['personal_access_token'], repeatsToken: true },
  { name: 'an OAuth refresh token', type: 'OAUTH', keys: [...OAUTH_CLIENT, 'oauth_refresh_token'] },
  { name: 'OAuth client credentials', type: 'OAUTH', keys: OAUTH_CLIENT },
  { name: 'an SPCS token', type: 'SPCS', keys: ['spcs_token_path'] },
]

/** The header, without what changes from one token to the next. */
function describeAuthorization(header) {
  if (header?.startsWith('Bearer emulator-access-')) return 'an access token'
  if (!header?.startsWith('Bearer ey')) return header
  const parts = header.slice('Bearer '.length).split('.', 2)
  const [jwtHeader, claims] = parts.map((part) => JSON.parse(Buffer.from(part, 'base64url')))
  return { ...jwtHeader, ...claims, iat: typeof claims.iat, exp: typeof claims.exp }
}

const describeRequest = ({ method, url, headers, body, status }) => ({
  call: `${method} ${url.split('?')[0]}`,
  authorization: describeAuthorization(headers.authorization),
  tokenType: headers['x-snowflake-authorization-token-type'],
  serviceToken: headers['x-snowflake-spcs-token'],
  contentType: body && headers['content-type'],
  form: Object.fromEntries(new URLSearchParams(body)),
  status,
})

for (const { name, type, keys, repeatsToken } of METHODS) {
  for (const role of [['role'], []]) {
    test(`signing in with ${name} and ${role.length ? 'a' : 'no'} role matches Snowflake's Python SDK`, async (t) => {
      if (!requirePythonSdk(t)) return
      const job = { keys: [...keys, ...role], settings: { authorization_type: type } }
      const { sdk, snowfeed, rows } = await runIsolated(new URL('record-sign-in.mjs', import.meta.url), job)
      assert.deepEqual(rows, [{ BY: 'sdk' }, { BY: 'snowfeed' }])

      const expected = sdk.map(describeRequest)
      const exchange = expected.find(({ call }) => call === 'POST /oauth/token')
      if (repeatsToken) exchange.form.subject_token = exchange.authorization.slice('Bearer '.length)
      assert.deepEqual(snowfeed.map(describeRequest), expected)
    })
  }
}
