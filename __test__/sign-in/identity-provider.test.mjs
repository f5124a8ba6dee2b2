// What the answers of an OAuth endpoint mean.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { formOf, startMock } from '../support/mock.mjs'
import { connect } from '../support/setup.mjs'

const OAUTH = { authorization_type: 'OAUTH', oauth_client_id: 'id', oauth_client_secret: 'secret' }

test('an empty refresh token in an answer leaves the good one in use', async (t) => {
  const replies = [{ status: 401, body: { code: '390303' } }]
  const mock = await startMock(t, {
    other: () => ({ body: { access_token: 'issued', refresh_token: '' } }),
    append: () => replies.shift(),
  })
  const client = await connect(t, { url: mock.url, ...OAUTH, oauth_refresh_token: 'good' })
  await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
  assert.deepEqual(
    mock.requests('other').map((request) => formOf(request).refresh_token),
    ['good', 'good'],
  )
})

for (const [reply, message] of [
  [{ status: 404 }, /The identity provider answered HTTP 404\..*oauth_token_endpoint/],
  [{ status: 302 }, /The identity provider answered HTTP 302\..*oauth_token_endpoint/],
  [{ status: 503, headers: { 'retry-after': '600' } }, /The identity provider answered HTTP 503/],
  [{ status: 400, body: { error: 'invalid_scope' } }, /The identity provider .*oauth_scope.*oauth_include_scope/],
]) {
  test(`a ${reply.status} from an identity provider is not put down to Snowflake`, async (t) => {
    const [mock, provider] = [await startMock(t), await startMock(t, { other: () => reply })]
    await assert.rejects(connect(t, { url: mock.url, ...OAUTH, oauth_token_endpoint: provider.url }), { message })
  })
}
