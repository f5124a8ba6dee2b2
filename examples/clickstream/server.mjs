// POST /events takes one JSON event or an array of them:
//   202       Every event is synced to the spool. The answer lists their ids.
//   400, 413  Nothing was kept. The answer says what to change.
//   429, 503  Send it again after Retry-After. Part of an array may have been kept, so a sender that retries should
//             set EVENT_ID itself: the copies then share an id.
// GET /health answers 200, also while Snowflake is down: the spool is there to keep collecting.
import { createServer } from 'node:http'
import { BadRequest, rowsIn } from './events.mjs'

const MAX_BODY_BYTES = 2 ** 20
const RETRY_SOON = { 'retry-after': '1' }

/** Reads past the limit without keeping it, since a sender that is cut off would never see its 413. */
async function readBody(request) {
  const chunks = []
  let bytes = 0
  for await (const chunk of request) {
    bytes += chunk.length
    if (bytes <= MAX_BODY_BYTES) chunks.push(chunk)
  }
  if (bytes > MAX_BODY_BYTES) throw new BadRequest(`Send at most ${MAX_BODY_BYTES} bytes in a request.`, 413)
  return Buffer.concat(chunks)
}

async function collect(channel, request) {
  const rows = rowsIn(await readBody(request))
  // A refusal throws synchronously. `async` makes it a rejection, so that the rows before it are still awaited.
  await Promise.all(rows.map(async (row) => channel.appendRowToSpool(row)))
  return { status: 202, body: { eventIds: rows.map((row) => row.EVENT_ID) } }
}

const refusal = (status, error, headers) => ({ status, body: { error }, headers })

async function answer(channel, request) {
  const [path] = request.url.split('?')
  if (path === '/health') return { status: 200, body: { status: 'ok' } }
  if (path !== '/events') return refusal(404, 'Send events to /events.')
  if (request.method !== 'POST') return refusal(405, 'Send events with POST.', { allow: 'POST' })
  try {
    return await collect(channel, request)
  } catch (error) {
    if (error instanceof BadRequest) return refusal(error.status, error.message)
    if (error.errorCode === 'ReceiverSaturated') return refusal(429, 'The collector is full. Retry later.', RETRY_SOON)
    // A sender that hung up is no fault of ours. A full disk (SpoolError) is.
    if (request.complete) console.error(error.message)
    return refusal(503, 'The events could not be stored. Retry later.', RETRY_SOON)
  }
}

export function createCollector(channel) {
  const server = createServer({ requestTimeout: 30_000 }, async (request, response) => {
    const { status, body, headers } = await answer(channel, request)
    // Otherwise a busy keep-alive connection would hold up a shutdown.
    if (!server.listening) response.setHeader('connection', 'close')
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body))
  })
  return server
}
