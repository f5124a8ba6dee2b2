import type { IncomingMessage } from 'node:http'
import type { Call } from './call'
import { now } from './clock'
import { countRows } from './ndjson'
import { Payload } from './payload'
import type { Route } from './route'
import { findRoute } from './router'
import type { RecordedRequest } from './types'

// Well over the body limit, so that the rows of a refused append can still be counted.
const MAX_KEPT_BYTES = 64 * 2 ** 20

/** Reads to the end even past the limit: an early answer would reach many clients as a reset. */
async function readBody(incoming: IncomingMessage): Promise<{ bytes: Buffer; bodyBytes: number } | undefined> {
  const chunks: Buffer[] = []
  let bodyBytes = 0
  try {
    for await (const chunk of incoming as AsyncIterable<Buffer>) {
      bodyBytes += chunk.length
      if (bodyBytes <= MAX_KEPT_BYTES) chunks.push(chunk)
      else chunks.length = 0
    }
  } catch {
    return undefined
  }
  return { bytes: Buffer.concat(chunks), bodyBytes }
}

function countReadableRows(payload: Payload): number {
  try {
    return countRows(payload.decoded())
  } catch {
    return 0
  }
}

/** Reads and routes one request. Gives undefined if the client left before sending all of it. */
export async function receive(incoming: IncomingMessage): Promise<{ route: Route; call: Call } | undefined> {
  const body = await readBody(incoming)
  if (!body) return undefined
  const receivedAt = now()

  const { method = '', url = '' } = incoming
  // Not `new URL`, which would normalise the path.
  const [path = ''] = url.split('?', 1)
  const { route, params } = findRoute(method, path)
  const payload = new Payload(body.bytes, incoming.headers['content-encoding'])
  const request: RecordedRequest = {
    kind: route.kind,
    method,
    path,
    query: Object.fromEntries(new URLSearchParams(url.slice(path.length))),
    headers: Object.fromEntries(Object.entries(incoming.headers).map(([name, value]) => [name, String(value)])),
    bodyBytes: body.bodyBytes,
    rowCount: route.kind === 'append' ? countReadableRows(payload) : 0,
    status: null,
    receivedAtMs: receivedAt.elapsedMs,
  }
  return { route, call: { request, params, payload, receivedAt } }
}
