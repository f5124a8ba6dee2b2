// A collector on an emulator, reached through either of its two handlers.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect as connectSocket } from 'node:net'
import { describe } from 'node:test'
import { createCollector, segmentTable } from 'snowfeed/collector'
import { startConnection } from '../support/connections.mjs'
import { samples } from '../support/metrics.mjs'

export const Events = segmentTable('DB.PUBLIC.EVENTS')
export const KEY = 'web-key'
export const SHOP = 'https://shop.example.com'

export const basic = (key) => ({ authorization: `Basic ${btoa(`${key}:`)}` })
export const track = (messageId, fields) => ({ type: 'track', event: 'Clicked', userId: 'u1', messageId, ...fields })
export const nested = (levels) => `${'{"a":'.repeat(levels - 1)}{}${'}'.repeat(levels - 1)}`

/** A server on a free port that ends with the test. */
export async function serve(t, listener) {
  const server = createServer(listener)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

/** Gives `post` and `request` for a function like `fetch`. By default a post has the key in its header. */
export function clientOf(url, send = fetch) {
  async function request(path, init) {
    const response = await send(new Request(url + path, { duplex: 'half', ...init }))
    const text = await response.text()
    const isJson = response.headers.get('content-type')?.startsWith('application/json')
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body: isJson ? JSON.parse(text) : text,
    }
  }
  function post(path, content, headers = basic(KEY)) {
    const isRaw = typeof content === 'string' || content instanceof Uint8Array || content instanceof ReadableStream
    return request(path, { method: 'POST', headers, body: isRaw ? content : JSON.stringify(content) })
  }
  return { url, request, post, batch: (batch, rest) => post('/v1/batch', { batch, ...rest }) }
}

/** `options` are the collector's, or a function from the connection to them. `tuning` is the connection's. */
export async function startCollector(t, { handler = 'handle', tuning, options } = {}) {
  const { connection, emulator, dir } = await startConnection(t, { emulator: { tables: [Events] }, ...tuning })
  const collector = createCollector({
    channel: connection.table(Events),
    writeKeys: { web: KEY, api: 'api-key' },
    ...(typeof options === 'function' ? options(connection) : options),
  })
  const client =
    handler === 'fetch'
      ? clientOf('http://collector.test', collector.fetch)
      : clientOf(await serve(t, collector.handle))
  const rows = () => emulator.rows('EVENTS')
  return {
    ...client,
    collector,
    connection,
    emulator,
    dir,
    rows,
    ids: () =>
      rows()
        .map(({ ID }) => ID)
        .sort(),
  }
}

/** Declares the same tests for `handle` and for `fetch`. */
export function forBothHandlers(declare) {
  for (const handler of ['handle', 'fetch']) {
    describe(handler, { concurrency: true }, () =>
      declare((t, rest) => startCollector(t, { handler, ...rest }), handler),
    )
  }
}

/** A source's counts of events, by outcome. */
export function countsOf(source, text) {
  const own = samples(text).filter((sample) => sample.name === 'collector_events_total' && sample.source === source)
  return Object.fromEntries(own.map(({ outcome, value }) => [outcome, value]))
}

/** Starts a post on a plain socket. `received.text` grows, and `closed` resolves when the server ends the connection. */
export function startPost(t, url, headers, path = '/v1/track') {
  const socket = connectSocket(new URL(url).port, '127.0.0.1').on('error', () => {})
  t.after(() => socket.destroy())
  const lines = Object.entries({ host: 'x', ...basic(KEY), ...headers }).map(([name, value]) => `${name}: ${value}\r\n`)
  socket.write(`POST ${path} HTTP/1.1\r\n${lines.join('')}\r\n`)
  const received = { text: '' }
  socket.on('data', (chunk) => {
    received.text += chunk
  })
  return { socket, received, closed: new Promise((resolve) => socket.on('close', resolve)) }
}
