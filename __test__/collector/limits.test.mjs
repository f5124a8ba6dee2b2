// Each limit lets through what is at it, and refuses what is past it.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import * as http2 from 'node:http2'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { runScript } from '../support/child.mjs'
import { captureLogs, MIB, range, until } from '../support/setup.mjs'
import { breathe, sized } from '../support/size.mjs'
import { basic, clientOf, forBothHandlers, KEY, nested, serve, startCollector, startPost, track } from './support.mjs'

const WAITING_REQUESTS = new URL('../support/programs/waiting-requests.mjs', import.meta.url)

const ofSize = (id, bytes) => JSON.stringify(track(id)).padEnd(bytes)
const ofDepth = (id, levels) => `${JSON.stringify(track(id)).slice(0, -1)},"properties":${nested(levels - 1)}}`

function assertRefused({ status, body }, expected, message) {
  assert.equal(status, expected)
  assert.match(body.error, message)
}

forBothHandlers((start) => {
  test('a body may have 1 MiB, before and after decompression', async (t) => {
    const { post, ids } = await start(t)
    const streamed = (text) => new Blob([text]).stream()
    for (const [index, form] of [(text) => text, gzipSync, streamed].entries()) {
      assert.equal((await post('/v1/track', form(ofSize(index, MIB)))).status, 200)
      assertRefused(await post('/v1/track', form(ofSize('large', MIB + 1))), 413, /1048576 bytes/)
    }
    assert.deepEqual(ids(), ['0', '1', '2'])
  })

  test('an event may be 64 levels deep, and a deeper one fails alone', async (t) => {
    const { post, ids } = await start(t)
    assert.equal((await post('/v1/track', ofDepth('1', 64))).status, 200)
    assertRefused(await post('/v1/track', ofDepth('deep', 65)), 400, /64 levels/)
    const deepWithNumber = ofDepth('deep', 100_000).replace('{}', '12345678901234567890')
    const { body } = await post('/v1/batch', `{"batch":[${[ofDepth('deep', 65), ofDepth('2', 64), deepWithNumber]}]}`)
    assert.deepEqual(
      body.rejected.map(({ index }) => index),
      [0, 2],
    )
    assertRefused(await post('/v1/batch', `{"batch":[${ofDepth('x', 2)}],"context":${nested(99)}}`), 400, /64 levels/)
    assert.deepEqual(ids(), ['1', '2'])
  })

  test('a batch may have 2,500 events, and its context may not multiply without end', async (t) => {
    const { batch, rows } = await start(t)
    const events = (count) => range(count).map((id) => track(id))
    assertRefused(await batch(events(2501)), 413, /2500 events/)
    assertRefused(await batch(events(2500), { context: { pad: 'x'.repeat(450) } }), 413, /context/)
    assert.equal((await batch(events(2500), { context: { pad: 'x'.repeat(400) } })).status, 200)
    assert.equal(rows().length, 2500)
  })

  test('a body that cannot be read is refused with the cause', async (t) => {
    const { post, rows } = await start(t)
    const cases = [
      ...['', '{"event":', '[]', 'null', '"text"', '['.repeat(MIB), '}{'].map((body) => [body, /JSON object/]),
      ['{"batch":{}}', /array of events/],
      ['{"batch":[],"context":7}', /context must be an object/],
      [gzipSync('{"batch":[]}').subarray(0, -4), /not valid gzip/],
    ]
    for (const [body, message] of cases) assertRefused(await post('/v1/batch', body), 400, message)
    assertRefused(await post('/v1/batch', '{}', { 'content-encoding': 'br' }), 415, /gzip/)
    assert.deepEqual(rows(), [])
  })
})

test('no damage to a body gets a server error, or its text into the log', async (t) => {
  const logs = captureLogs(t)
  const { post } = await startCollector(t, { handler: 'fetch', tuning: { spool: {} } })
  const good = `{"batch":[${ofDepth('hunter2', 5)},{"type":"page","userId":12345678901234567890,"timestamp":"2026-01-31T00:00:00Z"}]}`
  const edits = fc.array(fc.tuple(fc.nat(good.length), fc.nat(3), fc.constantFrom(...'"{}[]:,\\e-0', '', '\ud800')))
  const statuses = new Set()
  for (const each of fc.sample(edits, { seed: Number(process.env.SEED ?? 1), numRuns: sized(300, 1000) })) {
    const body = each.slice(0, 2).reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), good)
    statuses.add((await post('/v1/batch', body)).status)
  }
  assert.deepEqual([...statuses].sort(), [200, 400])
  assert.doesNotMatch(JSON.stringify(logs), /hunter2|1234567/)
})

test('a length past the limit is refused before the body comes, and a sender that goes on is cut off', async (t) => {
  const { url } = await startCollector(t)
  const { received, socket, closed } = startPost(t, url, { 'content-length': 2 ** 40 })
  await until(() => received.text.startsWith('HTTP/1.1 413'))
  const chunk = Buffer.alloc(MIB)
  while (!socket.destroyed) {
    await new Promise((resolve) => socket.write(chunk, () => setImmediate(resolve)))
    await breathe()
  }
  await closed
})

test('when many uploads are all moving, as many as fit are finished', async (t) => {
  const channel = { appendRowsWithWait: async () => {} }
  const { post } = await startCollector(t, { handler: 'fetch', options: { channel } })
  const body = Buffer.from(ofSize('1', MIB / 2))
  const inPieces = () =>
    ReadableStream.from(range(16).map((at) => body.subarray((at * MIB) / 32, ((at + 1) * MIB) / 32)))
  const statuses = (await Promise.all(range(150).map(() => post('/v1/track', inPieces())))).map(({ status }) => status)
  assert.deepEqual([new Set(statuses.slice(0, 60)), statuses.at(-1)], [new Set([200]), 503])
})

test('unfinished bodies are limited together: the newest give way, until older ones have stalled', async (t) => {
  const { url, post } = await startCollector(t)
  const uploads = []
  for (const id of range(32)) {
    const upload = startPost(t, url, { 'content-length': MIB })
    await new Promise((resolve) => upload.socket.write(ofSize(id, MIB - 1), resolve))
    // An answer on another connection shows that the server has had its turn.
    assert.equal((await post('/v1/track', ofSize('small', 60_000))).status, 200)
    uploads.push(upload)
  }
  const large = Buffer.from(ofSize('large', MIB))
  const postLarge = async () => (await post('/v1/track', large)).status
  await until(async () => (await postLarge()) === 503 || uploads[0].received.text !== '')
  await until(async () => (await postLarge()) === 200)
  assert.match(uploads[0].received.text, /^HTTP\/1.1 503/)
  uploads.at(-1).socket.write(' ')
  await until(() => uploads.at(-1).received.text.startsWith('HTTP/1.1 200'))
})

test('a body may have only so many numbers that need checking', async (t) => {
  const { post } = await startCollector(t, { options: { channel: { appendRowsWithWait: async () => {} } } })
  const withNumbers = (number, count) => `{"event":"E","userId":"u","list":[${Array(count).fill(number)}]}`
  assertRefused(await post('/v1/track', withNumbers('1e999', 65_537)), 413, /65536 numbers/)
  assert.equal((await post('/v1/track', withNumbers('1e999', 65_536))).status, 200)
  assert.equal((await post('/v1/track', withNumbers('1.5e-99', 100_000))).status, 200)
})

test('a run of bodies that are slow to read lets the event loop turn, and a small event goes first', async (t) => {
  const { post } = await startCollector(t, {
    handler: 'fetch',
    options: { channel: { appendRowsWithWait: async () => {} } },
  })
  const costly = gzipSync(`{"list":[${'1e999,'.repeat(60_000)}0]}`)
  let refused = 0
  const refusals = range(10).map(() => post('/v1/track', costly, {}).then(() => refused++))
  await until(() => refused > 0)
  assert.equal((await post('/v1/track', track('1'))).status, 200)
  assert.ok(refused < 10)
  await Promise.all(refusals)
})

test('an answer names 100 rejections, and only so many requests may wait with theirs', async (t) => {
  const waiting = []
  const channel = { appendRowsWithWait: () => new Promise((resolve) => waiting.push(resolve)) }
  const { batch } = await startCollector(t, { handler: 'fetch', options: { channel } })
  const send = () => batch([track('good'), ...range(150).map(() => ({}))])
  const answers = range(199).map(send)
  await until(() => waiting.length === 199)
  assertRefused(await send(), 503, /Too many requests/)
  for (const resolve of waiting) resolve()
  for (const { body } of await Promise.all(answers))
    assert.deepEqual([body.rejectedCount, body.rejected.length], [150, 100])
  assertRefused(await batch([{}]), 400, /type must be/)
})

test('requests that wait for their rows do not hold their bodies', async (t) => {
  const { stdout, stderr } = await runScript(t, WAITING_REQUESTS, { execArgv: ['--expose-gc'] }).exited
  assert.match(stdout, /^-?\d+\n$/, stderr)
  assert.ok(stdout < 30, `200 requests of 1 MB held ${stdout} MB`)
})

test('over HTTP/2 it takes an event, and closes the stream of a refused upload', async (t) => {
  const { collector, ids } = await startCollector(t)
  const server = http2.createServer(collector.handle).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const session = http2.connect(`http://127.0.0.1:${server.address().port}`)
  t.after(() => session.destroy() ?? server.close())
  const open = () => session.request({ ':method': 'POST', ':path': '/v1/track', ...basic(KEY) }).resume()
  const [good, endless] = [open().end(JSON.stringify(track('1'))), open()]
  endless.write(Buffer.alloc(MIB + 1))
  const statuses = await Promise.all(
    [good, endless].map(async (stream) => (await once(stream, 'response'))[0][':status']),
  )
  assert.deepEqual([statuses, ids()], [[200, 413], ['1']])
  await until(() => endless.closed)
})

test('a body that something else has read gets a 500 that says so', async (t) => {
  const { collector } = await startCollector(t)
  const init = { method: 'POST', headers: basic(KEY), body: JSON.stringify(track('1')) }
  const url = await serve(t, (request, response) =>
    request.resume().on('end', () => collector.handle(request, response)),
  )
  const used = new Request(`${url}/v1/track`, init)
  await used.text()
  for (const response of [await fetch(`${url}/v1/track`, init), await collector.fetch(used)]) {
    assertRefused({ status: response.status, body: await response.json() }, 500, /has read the body/)
  }
})

test('a body that a parser has read meets the same limits, and a number that it may have rounded is warned of', async (t) => {
  const logs = captureLogs(t)
  const { collector, ids } = await startCollector(t)
  const parseFirst = async (request, response) =>
    collector.handle(Object.assign(request, { body: await json(request) }), response)
  const { post } = clientOf(await serve(t, parseFirst))
  for (const levels of [65, 100_000]) assertRefused(await post('/v1/track', ofDepth('deep', levels)), 400, /nested/)
  assertRefused(await post('/v1/track', track('large', { name: 'x'.repeat(MIB) })), 413, /1048576 bytes/)
  await post('/v1/track', track('1', { properties: { id: 2 ** 60 } }))
  assert.deepEqual(ids(), ['1'])
  assert.ok(logs.some(({ message }) => /may have rounded a large number/.test(message)))
})

test('fetch refuses an endless body after reading little of it, and then cancels it', async (t) => {
  const { post } = await startCollector(t, { handler: 'fetch' })
  let [pulledBytes, isCancelled] = [0, false]
  const endless = new ReadableStream({
    pull(controller) {
      pulledBytes += 65_536
      controller.enqueue(new Uint8Array(65_536))
    },
    cancel() {
      isCancelled = true
    },
  })
  assertRefused(await post('/v1/batch', endless), 413, /1048576 bytes/)
  await until(() => isCancelled)
  assert.ok(pulledBytes < 5 * MIB)
})
