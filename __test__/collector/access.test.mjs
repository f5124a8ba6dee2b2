// Who may send: write keys, origins and proxies, and the settings that the browser libraries ask for.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createCollector } from 'snowfeed/collector'
import { samples } from '../support/metrics.mjs'
import { captureLogs, thrown } from '../support/setup.mjs'
import { basic, clientOf, countsOf, forBothHandlers, KEY, SHOP, startCollector, track } from './support.mjs'

const OTHER = 'https://other.example.com'
const channel = { appendRowsWithWait: async () => {} }
const corsOf = ({ headers }) => Object.keys(headers).filter((name) => name.startsWith('access-control'))

forBothHandlers((start) => {
  test('the key may be in the header, the body or the query, and names the source', async (t) => {
    const { post, rows } = await start(t)
    await post('/v1/track', track('header'), basic('api-key'))
    await post('/v1/track', track('no colon'), { authorization: `basic ${btoa(KEY)}` })
    await post('/v1/track', track('body', { writeKey: 'api-key' }), {})
    await post('/v1/batch', { batch: [track('batch', { writeKey: 'api-key' })], writeKey: KEY }, {})
    await post(`/beacon/v1/batch?writeKey=${KEY}`, { batch: [track('query')] }, {})
    await post('/v1/t', track('staging', { writeKey: KEY }), { authorization: `Basic ${btoa('staff:password')}` })
    assert.deepEqual(
      rows().map(({ ID, SOURCE }) => `${ID}: ${SOURCE}`),
      ['header: api', 'no colon: web', 'body: api', 'batch: web', 'query: web', 'staging: web'],
    )
  })

  test('any other key gets a 401', async (t) => {
    const { post, request, rows } = await start(t)
    const wrong = ['', 'web', 'web-ke', `${KEY}x`, `${KEY}\0`, 'WEB-KEY', 'constructor', KEY.repeat(100)]
    for (const writeKey of [...wrong, undefined, [KEY], 7]) {
      assert.equal((await post('/v1/track', track('1', { writeKey }), {})).status, 401)
    }
    for (const key of wrong) assert.equal((await post('/v1/track', track('1'), basic(key))).status, 401)
    for (const path of ['/v1/projects/web/settings', '/sourceConfig/']) assert.equal((await request(path)).status, 401)
    assert.deepEqual(rows(), [])
  })

  test('a listed origin gets CORS headers on every answer, and another is refused', async (t) => {
    const { post, request, ids, connection } = await start(t, {
      options: { allowedOrigins: ['HTTPS://Shop.Example.com:443/'] },
    })
    const asking = {
      'access-control-request-method': 'POST',
      'access-control-request-headers': 'authorization,x-retry-count',
    }
    const preflight = (origin) => request('/v1/t', { method: 'OPTIONS', headers: { origin, ...asking } })
    const { status, headers } = await preflight(SHOP)
    assert.deepEqual([status, headers['access-control-allow-methods']], [204, 'POST'])
    assert.equal(headers['access-control-allow-headers'], 'authorization,x-retry-count')

    const from = (origin, writeKey = KEY) => post('/v1/t', track(origin, { writeKey }), { origin })
    for (const origin of [OTHER, `${SHOP}.evil.test`, 'http://shop.example.com', 'null']) {
      for (const answer of [await preflight(origin), await from(origin)])
        assert.deepEqual([answer.status, corsOf(answer)], [403, []])
    }
    const answers = [await from(SHOP), await from(SHOP, 'wrong'), await connection.close().then(() => from(SHOP))]
    assert.deepEqual(
      answers.map(({ status }) => status),
      [200, 401, 503],
    )
    for (const answer of answers) assert.equal(answer.headers['access-control-allow-origin'], SHOP)
    assert.equal(answers[2].headers['access-control-expose-headers'], 'retry-after')
    assert.deepEqual(ids(), [SHOP])
  })

  test("by default only the collector's own origin may send, and with * any", async (t) => {
    const [closed, open] = [await start(t), await start(t, { options: { allowedOrigins: ['*'] } })]
    const statusOf = async ({ post }, headers) =>
      (await post('/v1/t', track('1'), { ...basic(KEY), ...headers })).status
    assert.equal(await statusOf(closed, { origin: closed.url }), 200)
    assert.equal(await statusOf(closed, { origin: SHOP, 'sec-fetch-site': 'same-origin' }), 200)
    assert.equal(await statusOf(closed, { origin: SHOP, 'sec-fetch-site': 'same-site' }), 403)
    assert.equal(await statusOf(closed, { origin: SHOP, 'x-forwarded-host': 'shop.example.com' }), 403)
    assert.equal(await statusOf(open, { origin: OTHER }), 200)
  })

  test('other paths and methods are refused', async (t) => {
    const { request, post } = await start(t)
    for (const path of ['/', '/track', '/v1/constructor', '/v2/track', '/v1/track/more']) {
      assert.equal((await post(path, track('1'))).status, 404, path)
    }
    const { status, headers } = await request('/v1/track')
    assert.deepEqual([status, headers.allow], [405, 'POST, OPTIONS'])
    assert.equal((await post('/v1/m', { series: [] }, {})).status, 204)
  })
})

test('X-Forwarded-For counts only with trustProxy, and only as far back as that says', async (t) => {
  const cases = [
    [false, '203.0.113.9', '127.0.0.1'],
    [true, '198.51.100.1, 203.0.113.9, 10.0.0.1', '198.51.100.1'],
    [1, '198.51.100.1, 203.0.113.9', '203.0.113.9'],
    [2, '198.51.100.1, 203.0.113.9:4711, 10.0.0.1', '203.0.113.9'],
    [2, '[2001:db8::1]:4711', '2001:db8::1'],
    [1, '::ffff:203.0.113.9', '203.0.113.9'],
    [1, '<script>', undefined],
    [1, '', '127.0.0.1'],
  ]
  for (const [trustProxy, forwarded, ip] of cases) {
    const { post, rows } = await startCollector(t, { options: { trustProxy } })
    await post('/v1/t', track('1'), { ...basic(KEY), 'x-forwarded-for': forwarded })
    assert.equal(rows()[0].CONTEXT.ip, ip, forwarded)
  }
})

// The log has this record only every 30 s, so no earlier test may cause it.
test('a proxy that hides the public host is reported', async (t) => {
  const logs = captureLogs(t)
  const collector = createCollector({ channel, writeKeys: { web: KEY }, allowedOrigins: ['*'], trustProxy: 1 })
  const { request } = clientOf('http://127.0.0.1:8080', collector.fetch)
  async function isReported(headers) {
    await request(`/v1/projects/${KEY}/settings`, { headers: { 'x-forwarded-for': '203.0.113.9', ...headers } })
    return logs.some(({ message }) => /hides the collector's public host/.test(message))
  }
  assert.equal(await isReported({ origin: 'http://localhost:3000' }), false)
  assert.equal(await isReported({ origin: SHOP, 'x-forwarded-host': 'events.example.com' }), false)
  assert.equal(await isReported({ origin: SHOP }), true)
})

test("the settings point Segment's library back at the address by which it reached the collector", async () => {
  const forwarded = { 'x-forwarded-proto': 'https', 'x-forwarded-host': 'events.example.com' }
  const cases = [
    ['http://localhost:8080', {}, false, 'http://localhost:8080/v1'],
    ['https://example.com/api/events', {}, false, 'https://example.com/api/events/v1'],
    ['http://10.0.0.1', forwarded, true, 'https://events.example.com/v1'],
    ['http://10.0.0.1', forwarded, false, 'http://10.0.0.1/v1'],
    ['http://events.example.com', { origin: SHOP }, false, 'https://events.example.com/v1'],
    ['http://localhost:8080', { origin: SHOP }, false, 'http://localhost:8080/v1'],
  ]
  for (const [url, headers, trustProxy, expected] of cases) {
    const collector = createCollector({ channel, writeKeys: { web: KEY }, allowedOrigins: [SHOP], trustProxy })
    const answer = await clientOf(url, collector.fetch).request(`/v1/projects/${KEY}/settings`, { headers })
    const { apiKey, protocol, apiHost } = answer.body.integrations['Segment.io']
    assert.deepEqual([apiKey, `${protocol}://${apiHost}`], [KEY, expected])
    assert.match(answer.headers['cache-control'], /private/)
  }
})

test('a wrong option throws at once, and shows no key', (t) => {
  const cases = [
    [{ channel: Promise.resolve(channel) }, /channel must be/],
    [{ writeKeys: undefined }, /writeKeys must give/],
    [{ writeKeys: ['hunter2'] }, /writeKeys must give/],
    [{ writeKeys: { web: undefined } }, /"web" must be a string, not undefined/],
    [{ writeKeys: { web: '' } }, /"web" must be 1 to 255/],
    [{ writeKeys: { web: 'hunter2\n' } }, /"web" must be 1 to 255/],
    [{ writeKeys: { a: 'hunter2', b: 'hunter2' } }, /"b" is also that of "a"/],
    [{ allowedOrigins: SHOP }, /must be an array/],
    ...['shop.example.com', `${SHOP}/cart`, 'https://*.example.com'].map((origin) => [
      { allowedOrigins: [origin] },
      /no path/,
    ]),
    ...['true', -1, 1.5].map((trustProxy) => [{ trustProxy }, /trustProxy must be/]),
    [{ transform: {} }, /transform must be/],
  ]
  for (const [options, message] of cases) {
    const error = thrown(() => createCollector({ channel, writeKeys: { web: KEY }, ...options }))
    assert.equal(error.errorCode, 'ConfigError')
    assert.match(error.message, message)
    assert.doesNotMatch(error.message, /hunter2/)
  }
  const logs = captureLogs(t)
  createCollector({ channel, writeKeys: { web: KEY }, allowOrigins: [SHOP] })
  assert.match(logs[0].message, /unknown option "allowOrigins"/)
})

test("a source's name stays text in the metrics, and requests are counted by status", async () => {
  const source = 'a "b"\\\n'
  const { post } = clientOf('http://x', createCollector({ channel, writeKeys: { [source]: KEY } }).fetch)
  const unsupported = () =>
    samples().find(({ name, status }) => name === 'collector_requests_total' && status === '415')
  await post('/v1/track', track('1'))
  await post('/v1/track', track('2'), { 'content-encoding': 'br' })
  assert.deepEqual([countsOf(source).accepted, unsupported().value], [1, 1])
})
