// The shape of what the client sends.
import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { describe, test } from 'node:test'
import { createClient } from 'snowfeed'
import { startMock, startWithMock } from '../support/mock.mjs'
import { connect, foregroundKinds, numbered, setEnv, start } from '../support/setup.mjs'

const { version } = createRequire(import.meta.url)('snowfeed/package.json')
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/

test('every request has Accept, User-Agent, its own requestId and a retryCount', async (t) => {
  const { emulator, channel } = await start(t)
  await channel.appendRowWithWait({ id: 0 })
  await channel.appendRowWithWait({ id: 1 })
  await channel.getChannelStatus()
  const { requests } = emulator
  assert.deepEqual(
    [foregroundKinds(requests), requests.at(-1).kind],
    [['hostname', 'token', 'append', 'append'], 'status'],
  )
  for (const { headers, query } of requests) {
    assert.equal(headers.accept, 'application/json')
    assert.ok(headers['user-agent'].startsWith(`snowfeed/${version} `), headers['user-agent'])
    assert.ok(headers['user-agent'].includes(process.versions.node))
    assert.doesNotMatch(headers['user-agent'], /app=/)
    assert.match(query.requestId, UUID)
    assert.equal(query.retryCount, '0')
  }
  assert.equal(new Set(requests.map((request) => request.query.requestId)).size, requests.length)
})

test('the application ends the User-Agent, from a property or SS_APPLICATION', async (t) => {
  const agent = async (properties) => (await start(t, { properties })).emulator.requests[0].headers['user-agent']
  assert.match(await agent({ application: 'billing/2.1' }), / \(app=billing\/2\.1\)$/)
  setEnv(t, { SS_APPLICATION: 'from-env' })
  assert.match(await agent(), / \(app=from-env\)$/)
})

test('an append is NDJSON, posted with the scoped token', async (t) => {
  const { mock, channel } = await startWithMock(t, { token: () => ({ body: 'scoped' }) })
  await channel.appendRowsWithWait(numbered(2))
  const [{ method, path, query, headers, body }] = mock.requests('append')
  assert.equal(`${method} ${path}`, 'POST /v2/streaming/data/databases/DB/schemas/PUBLIC/tables/EVENTS/rows')
  assert.deepEqual(Object.keys(query).sort(), ['requestId', 'retryCount'])
  assert.equal(headers['content-type'], 'application/x-ndjson')
  assert.equal(headers.authorization, 'Bearer scoped')
  assert.equal(headers['x-snowflake-authorization-token-type'], 'OAUTH')
  assert.equal(String(body), '{"id":0}\n{"id":1}\n')
})

test("a pipe client appends to the pipe's ELASTIC channel", async (t) => {
  const { properties, requests } = await startMock(t)
  const client = await createClient({ dbName: 'DB', schemaName: 'PUBLIC', pipeName: 'MY_PIPE', properties })
  await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
  await client.close()
  assert.equal(client.pipeName, 'MY_PIPE')
  assert.deepEqual(
    requests('append').map((request) => request.path),
    ['/v2/streaming/data/databases/DB/schemas/PUBLIC/pipes/MY_PIPE/channels/ELASTIC/rows'],
  )
})

describe('identifiers', () => {
  test('are percent-encoded, quotes included', async (t) => {
    const names = { dbName: '"my db"', schemaName: '"a/b?c#d%"', tableName: '"größe"' }
    const { mock, channel } = await startWithMock(t, {}, names)
    await channel.appendRowWithWait({ id: 0 })
    assert.equal(
      mock.requests('append')[0].path,
      '/v2/streaming/data/databases/%22my%20db%22/schemas/%22a%2Fb%3Fc%23d%25%22/tables/%22gr%C3%B6%C3%9Fe%22/rows',
    )
  })

  test("the default pipe's suffix goes inside the quotes", async (t) => {
    const { channel, requests } = await start(t, { tableName: '"my events"' })
    await channel.appendRowWithWait({ id: 0 })
    await channel.getChannelStatus()
    assert.equal(
      requests('status')[0].path,
      '/v2/streaming/databases/DB/schemas/PUBLIC/pipes/%22my%20events-STREAMING%22:bulk-channel-status',
    )
  })

  test('without quotes reach the same table in any case', async (t) => {
    const { emulator, channel } = await start(t, { dbName: 'db', schemaName: 'Public', tableName: 'events' })
    await channel.appendRowWithWait({ id: 0 })
    assert.deepEqual(emulator.rows('DB.PUBLIC.EVENTS'), [{ id: 0 }])
  })
})

test('x-snowflake-session is echoed on the next append', async (t) => {
  const sessions = ['first', 'second', 'third']
  const append = () => ({ headers: { 'x-snowflake-session': sessions.shift() } })
  const { mock, channel } = await startWithMock(t, { append })
  for (const row of numbered(3)) await channel.appendRowWithWait(row)
  assert.deepEqual(
    mock.requests('append').map((request) => request.headers['x-snowflake-session']),
    [undefined, 'first', 'second'],
  )
})

for (const kind of ['hostname', 'token', 'append']) {
  test(`a redirect of the ${kind} call is not followed`, async (t) => {
    const elsewhere = await startMock(t)
    const redirect = ({ path }) => ({ status: 307, headers: { location: elsewhere.url + path } })
    const mock = await startMock(t, { [kind]: redirect })
    const appendOneRow = async () => {
      const client = await connect(t, mock.properties)
      await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
    }
    await assert.rejects(appendOneRow, { errorCode: 'SfApiUnexpectedBehaviorError' })
    assert.deepEqual(elsewhere.requests(), [])
  })
}
