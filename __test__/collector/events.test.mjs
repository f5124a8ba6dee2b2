// What row each event makes.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { basic, forBothHandlers, KEY, SHOP, startCollector, track } from './support.mjs'

const SEED = Number(process.env.SEED ?? 1)
const OF_EACH_TYPE = {
  track: [
    { event: 'Paid', properties: { sum: 9.5 } },
    { EVENT: 'Paid', PROPERTIES: { sum: 9.5 } },
  ],
  page: [
    { name: 'Home', category: 'Shop' },
    { NAME: 'Home', PROPERTIES: { category: 'Shop' } },
  ],
  screen: [{ name: 'größe\n😀' }, { NAME: 'größe\n😀' }],
  identify: [{ traits: { plan: 'pro' } }, { TRAITS: { plan: 'pro' } }],
  group: [
    { groupId: 'g1', traits: { seats: 3 } },
    { GROUP_ID: 'g1', TRAITS: { seats: 3 } },
  ],
  alias: [{ previousId: 'p1' }, { PREVIOUS_ID: 'p1' }],
}

const withoutTimes = ({ TIMESTAMP, RECEIVED_AT, CONTEXT, ...row }) => row
const byId = (rows) => Object.fromEntries(rows.map((row) => [row.ID, row]))

forBothHandlers((start) => {
  test('each type lands from its long path, its short path and both batch paths', async (t) => {
    const { post, rows } = await start(t)
    const expected = {}
    for (const [type, [fields, columns]] of Object.entries(OF_EACH_TYPE)) {
      for (const path of [type, type[0], 'batch', 'b']) {
        const event = { messageId: `${type} by ${path}`, userId: 'u1', anonymousId: 'a1', ...fields }
        const answer = await post(`/v1/${path}`, path[0] === 'b' ? { batch: [{ type, ...event }] } : event)
        assert.deepEqual([answer.status, answer.body], [200, { success: true }])
        const ID = event.messageId
        expected[ID] = { ID, TYPE: type, USER_ID: 'u1', ANONYMOUS_ID: 'a1', SOURCE: 'web', ...columns }
      }
    }
    assert.deepEqual(byId(rows().map(withoutTimes)), expected)
  })

  test('a body is read whatever its content type, gzipped or not, in pieces, and under any prefix', async (t) => {
    const { post, ids } = await start(t)
    const json = (id) => JSON.stringify(track(id, { properties: { text: 'é😀' } }))
    const byteByByte = (text) => ReadableStream.from(Array.from(Buffer.from(text), (byte) => Uint8Array.of(byte)))
    const requests = [
      ['/v1/track', json('1'), { 'content-type': 'application/json; charset=utf-8' }],
      ['/v1/track', json('2'), { 'content-type': 'text/plain' }],
      ['/v1/track', json('3'), { 'content-type': 'application/x-www-form-urlencoded' }],
      ['/v1/track', gzipSync(json('4')), { 'content-encoding': 'gzip' }],
      ['/v1/track', gzipSync(json('5')), {}],
      ['/v1/track', `\uFEFF${json('6')}`, {}],
      ['/v1/track', byteByByte(json('7')), {}],
      ['/api/events/v1/track/?a=1', json('8'), {}],
    ]
    for (const [path, body, headers] of requests) {
      assert.equal((await post(path, body, { ...basic(KEY), ...headers })).status, 200)
    }
    assert.deepEqual(ids(), [...'12345678'])
  })
})

test('the time is corrected by the difference between the two clocks', async (t) => {
  const { post, batch, rows } = await startCollector(t)
  const [happened, sentAt] = ['2001-01-01T00:00:00.000Z', '2001-01-01T00:00:30.500Z']
  const before = Date.now()
  await post('/v1/track', track('single', { timestamp: happened, sentAt }))
  await batch(
    [
      track('segment', { timestamp: happened, sentAt: '1999-01-01T00:00:00Z' }),
      track('rudderstack', { originalTimestamp: happened }),
      track('backdated', { originalTimestamp: sentAt, timestamp: '2000-12-31T00:00:30.500Z' }),
      track('offset', { timestamp: '2001-01-01T05:30:00.000000+05:30' }),
      track('no zone', { timestamp: '2001-01-01 00:00:00' }),
      track('epoch', { timestamp: Date.parse(happened) }),
      track('no time'),
      track('beyond 9999', { timestamp: '9999-01-01T00:00:00Z' }),
    ],
    { sentAt },
  )
  await batch([track('no sentAt', { timestamp: happened })], { sentAt: 'soon' })

  const stored = byId(rows())
  const { 'no sentAt': uncorrected, ...corrected } = stored
  const msBefore = ({ ID, TIMESTAMP, RECEIVED_AT }) => [ID, Date.parse(RECEIVED_AT) - Date.parse(TIMESTAMP)]
  assert.deepEqual(Object.fromEntries(Object.values(corrected).map(msBefore)), {
    ...Object.fromEntries(['single', 'segment', 'rudderstack', 'offset', 'no zone', 'epoch'].map((id) => [id, 30_500])),
    backdated: 86_400_000,
    'no time': 0,
    'beyond 9999': 0,
  })
  assert.deepEqual([uncorrected.TIMESTAMP, uncorrected.SENT_AT], [happened, undefined])
  assert.deepEqual([stored.segment.ORIGINAL_TIMESTAMP, stored.segment.SENT_AT], [happened, sentAt])
  assert.equal(stored.backdated.ORIGINAL_TIMESTAMP, sentAt)
  for (const { RECEIVED_AT } of rows())
    assert.ok(before <= Date.parse(RECEIVED_AT) && Date.parse(RECEIVED_AT) <= Date.now())
})

test('the correction holds for any two clocks', async (t) => {
  const { batch, rows } = await startCollector(t)
  const ages = fc.sample(fc.oneof(fc.nat(120_000), fc.integer({ min: -1e12, max: 1e12 })), { seed: SEED, numRuns: 500 })
  const sentAt = new Date('2040-02-29T23:59:59.999Z')
  await batch(
    ages.map((age, index) => track(index, { timestamp: new Date(sentAt - age) })),
    { sentAt },
  )
  assert.equal(rows().length, ages.length)
  for (const { ID, TIMESTAMP, RECEIVED_AT } of rows()) {
    assert.equal(TIMESTAMP, new Date(Date.parse(RECEIVED_AT) - ages[ID]).toISOString())
  }
})

test("only a device's events get the address and the user agent, and their own values stand", async (t) => {
  const { post, rows } = await startCollector(t, { options: { allowedOrigins: [SHOP] } })
  const headers = { ...basic(KEY), 'user-agent': 'Mozilla/5.0' }
  await post('/v1/track', track('server'), headers)
  await post('/v1/t', track('short path', { context: { locale: 'de' } }), headers)
  await post('/v1/batch', { batch: [track('origin')] }, { ...headers, origin: SHOP })
  await post('/v1/track', track('direct', { context: { direct: true } }), headers)
  await post('/v1/t', track('hidden', { context: { ip: '0.0.0.0', userAgent: 'Mine' } }), headers)
  await post('/v1/t', track('long'), { ...headers, 'user-agent': 'x'.repeat(5000) })

  const device = { ip: '127.0.0.1', userAgent: 'Mozilla/5.0' }
  assert.deepEqual(Object.fromEntries(rows().map(({ ID, CONTEXT }) => [ID, CONTEXT])), {
    server: undefined,
    'short path': { locale: 'de', ...device },
    origin: device,
    direct: { direct: true, ...device },
    hidden: { ip: '0.0.0.0', userAgent: 'Mine' },
    long: { ...device, userAgent: 'x'.repeat(512) },
  })
})

test("the context takes the batch's and any field that has no column, but never the write key", async (t) => {
  const { batch, rows, emulator } = await startCollector(t)
  const own = { context: { locale: 'de', channel: 'mine' }, channel: 'server', email: 'a@example.com' }
  const steering = { writeKey: KEY, integrations: { All: true }, _metadata: { bundled: [] } }
  await batch([track('1', { ...own, ...steering }), track('2')], { context: { locale: 'en', app: { build: 7 } } })
  assert.deepEqual(
    rows().map(({ CONTEXT }) => CONTEXT),
    [
      { locale: 'de', channel: 'mine', email: 'a@example.com', app: { build: 7 } },
      { locale: 'en', app: { build: 7 } },
    ],
  )
  assert.ok(!emulator.rows('EVENTS', { raw: true }).join().includes(KEY))
})

test('ids may be numbers, an event without one gets its own, and loose forms are taken', async (t) => {
  const { post, batch, rows } = await startCollector(t)
  await post(
    '/v1/group',
    '{"messageId":7,"userId":12345678901234567890,"groupId":0,"traits":[],"context":[],"name":null}',
  )
  assert.deepEqual(rows().map(withoutTimes), [
    { ID: '7', TYPE: 'group', USER_ID: '12345678901234567890', GROUP_ID: '0', SOURCE: 'web' },
  ])
  await batch([track(), track(''), { type: 'identify', userId: 'u1', context: { traits: { plan: 'pro' } } }])
  const [, ...generated] = rows()
  assert.equal(new Set(generated.map(({ ID }) => /^[\da-f-]{36}$/.exec(ID)[0])).size, 3)
  assert.deepEqual(generated[2].TRAITS, { plan: 'pro' })
})

test('keys that mean something to JavaScript are only data', async (t) => {
  const { post, emulator } = await startCollector(t)
  const odd = '{"__proto__":{"big":12345678901234567890},"constructor":1,"toJSON":"x","toString":2,"low":1,"high":2}'
  const answer = await post('/v1/track', `{"event":"E","userId":"u","__proto__":{"ip":1},"properties":${odd}}`)
  const [row] = emulator.rows('EVENTS', { raw: true })
  assert.equal(answer.status, 200)
  assert.ok(row.includes(`"PROPERTIES":${odd},"CONTEXT":{"__proto__":{"ip":1}}`), row)
  assert.equal({}.big, undefined)
})

test("a transform that changes the batch's context changes it for one row", async (t) => {
  function transform(row) {
    row.CONTEXT.traits.emails[0] += '!'
    return row
  }
  const { batch, rows } = await startCollector(t, { options: { transform } })
  await batch([track('1'), track('2')], { context: { traits: { emails: ['a'] } } })
  assert.deepEqual(
    rows().map(({ CONTEXT }) => CONTEXT.traits.emails),
    [['a!'], ['a!']],
  )
})

test('keys that differ only in half of a surrogate pair do not cost the row', async (t) => {
  const { post, rows } = await startCollector(t)
  const properties = String.raw`{"a\ud83d":1,"a\uDC00":2,"pair":"\ud83d\ude00","text":"\\ud83d"}`
  await post('/v1/track', `{"event":"E","userId":"u","properties":${properties}}`)
  assert.deepEqual(rows()[0].PROPERTIES, { 'a\ufffd': 2, pair: '😀', text: String.raw`\ud83d` })
})

test('a time that the row can do without is ignored if it is unreadable or was never set', async (t) => {
  const { post, rows } = await startCollector(t)
  const timestamp = '2026-01-31T12:00:00Z'
  await post('/v1/track', track('1', { timestamp, originalTimestamp: 'today', sentAt: '0001-01-01T00:00:00Z' }))
  await post('/v1/track', track('2', { timestamp: '0001-01-01T00:00:00Z', originalTimestamp: timestamp }))
  assert.deepEqual(
    rows().flatMap((row) => [row.TIMESTAMP, row.ORIGINAL_TIMESTAMP]),
    Array(4).fill(timestamp),
  )
})
