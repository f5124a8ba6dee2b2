// Loopback is never proxied, so these tests use names under .invalid, which only their own proxy maps.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { privateCa } from '../support/certificates.mjs'
import { formOf, startMock } from '../support/mock.mjs'
import { startProxy } from '../support/proxy.mjs'
import { connect, setEnv } from '../support/setup.mjs'

const HOST = 'my-acct.snowfeed.invalid'
const OTHER_HOST = 'other.snowfeed.invalid'

async function behindProxy(t, script) {
  const { caFile, tls } = privateCa(t, [HOST, OTHER_HOST, '127.0.0.1'])
  const mock = await startMock(t, script, tls)
  const proxy = await startProxy(t, mock.port)
  setEnv(t, { HTTPS_PROXY: proxy.url })
  async function appendOneRow(url = `https://${HOST}`) {
    const client = await connect(t, { ...mock.properties, url })
    await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
  }
  return { mock, proxy, caFile, appendOneRow }
}

test('a proxy with a private CA is refused by default', async (t) => {
  const { mock, proxy, appendOneRow } = await behindProxy(t)
  await assert.rejects(appendOneRow(), { errorCode: 'ConfigError', message: /certificate/ })
  assert.deepEqual([proxy.targets(), mock.requests()], [[`${HOST}:443`], []])
})

for (const variable of ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS']) {
  test(`a proxy with a private CA works with ${variable}`, async (t) => {
    const { mock, proxy, caFile, appendOneRow } = await behindProxy(t)
    setEnv(t, { [variable]: caFile })
    await appendOneRow()
    assert.deepEqual([proxy.targets(), mock.requests('append').length], [[`${HOST}:443`], 1])
  })
}

test("credentials in the proxy's URL go to the proxy alone", async (t) => {
  const { mock, proxy, caFile, appendOneRow } = await behindProxy(t)
  setEnv(t, { SSL_CERT_FILE: caFile, HTTPS_PROXY: proxy.url.replace('//', '//me:p%40ss@') })
  await appendOneRow()
  assert.equal(proxy.requests[0].headers['proxy-authorization'], `Basic ${btoa('me:p@ss')}`)
  assert.ok(mock.requests().every((request) => !request.headers['proxy-authorization']))
})

test('NO_PROXY for another host leaves this one proxied', async (t) => {
  const { proxy, caFile, appendOneRow } = await behindProxy(t)
  setEnv(t, { SSL_CERT_FILE: caFile, NO_PROXY: OTHER_HOST })
  await appendOneRow()
  assert.deepEqual(proxy.targets(), [`${HOST}:443`])
})

test('loopback is never proxied', async (t) => {
  const { mock, proxy, caFile, appendOneRow } = await behindProxy(t)
  setEnv(t, { SSL_CERT_FILE: caFile })
  await appendOneRow(mock.url)
  assert.deepEqual([proxy.targets(), mock.requests('append').length], [[], 1])
})

test('underscores become hyphens in the account host, the ingest host and the scope', async (t) => {
  const underscored = HOST.replace('-', '_')
  const { mock, proxy, caFile, appendOneRow } = await behindProxy(t, { hostname: () => ({ body: underscored }) })
  setEnv(t, { SSL_CERT_FILE: caFile })
  await appendOneRow(underscored)
  assert.deepEqual(proxy.targets(), [`${HOST}:443`])
  assert.equal(formOf(mock.requests('token')[0]).scope, `${HOST} session:role:INGEST`)
})

test('no credentials go to an ingest host outside Snowflake and the account URL', async (t) => {
  const { mock, proxy, caFile, appendOneRow } = await behindProxy(t)
  setEnv(t, { SSL_CERT_FILE: caFile })
  for (const body of [OTHER_HOST, `snowflakecomputing.com.${OTHER_HOST}`, `${HOST}@${OTHER_HOST}`]) {
    mock.script.hostname = () => ({ body })
    await assert.rejects(appendOneRow(), { name: 'StreamingIngestError' })
  }
  assert.deepEqual([proxy.targets(), mock.requests('append')], [[`${HOST}:443`], []])
})
