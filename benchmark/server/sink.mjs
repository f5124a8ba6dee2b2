// A Snowpipe Streaming server that does as little as it can: it drops each body and answers after the round trip.
// It runs as a child process. It tells its parent its URL, and answers each message with its counts.
import { once } from 'node:events'
import * as http from 'node:http'
import * as https from 'node:https'
import { answer, kindOf } from './answers.mjs'

const [{ roundTripMs, tls }] = await once(process, 'message')
const neverSignalled = new Int32Array(new SharedArrayBuffer(4))
const counts = { kinds: [], wireBytes: 0, named: [], peakSockets: 0 }
let openSockets = 0
let isRefusingRows = false
/** While the sink is stalled, these are the appends that wait for it. */
let stalled

// Timers count whole milliseconds. So wake early, and sleep through the rest instead of spinning.
function afterRoundTrip(action) {
  const dueMs = performance.now() + roundTripMs
  setTimeout(() => {
    Atomics.wait(neverSignalled, 0, 0, Math.max(0, dueMs - performance.now()))
    action()
  }, roundTripMs - 1)
}

function serve(request, response) {
  const kind = kindOf(request)
  request.resume().on('end', function respond() {
    if (isRefusingRows && kind === 'elastic') return response.writeHead(503).end()
    if (stalled && (kind === 'elastic' || kind === 'named')) return stalled.push(respond)
    afterRoundTrip(() => response.writeHead(status, { 'content-type': 'application/json' }).end(body))
    const { status = 200, body, bytes } = answer(kind, request)
    if (kind !== 'probe') counts.kinds.push(kind)
    if (kind === 'elastic') counts.wireBytes += Number(request.headers['content-length'])
    if (kind === 'named') counts.named.push({ atMs: performance.now(), status, bytes })
  })
}

const server = tls ? https.createServer(tls, serve) : http.createServer(serve)
server.keepAliveTimeout = 60_000
server.on('connection', (socket) => {
  counts.peakSockets = Math.max(counts.peakSockets, ++openSockets)
  socket.once('close', () => openSockets--)
})
server.listen(0, '127.0.0.1', () => process.send(`${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`))
process.on('message', (message) => {
  isRefusingRows = message.isRefusingRows ?? isRefusingRows
  if (message.isStalled !== undefined) {
    const waiting = stalled ?? []
    stalled = message.isStalled ? [] : undefined
    for (const respond of waiting) respond()
  }
  process.send(counts)
})
process.on('disconnect', () => process.exit())
