// The collector for the Fetch API, as in Next.js, Hono and Bun.
import { timers } from '../core'
import { BodyReader, CUT_OFF } from './body'
import type { Endpoint } from './endpoint'
import { type Incoming, Refusal } from './http'
import { LINGER_MS, MAX_BODY_BYTES } from './limits'

const BODY_IS_GONE = new Refusal(500, 'Something has read the body before the collector. Give the collector a clone.')

/** A stream that is always ready would never let the timer fire. */
const MAX_READ_BYTES = 4 * MAX_BODY_BYTES

/** It reads on for a while after a refusal, because a server cannot use the connection again until the body has ended. */
async function pump(stream: ReadableStreamDefaultReader<Uint8Array>, reader: BodyReader): Promise<void> {
  for (let bytes = 0; bytes <= MAX_READ_BYTES; ) {
    const { done, value } = await stream.read()
    if (done) return reader.end()
    reader.add(value)
    bytes += value.length
  }
}

function readBody({ body, bodyUsed }: Request): Promise<Buffer> | Buffer {
  if (bodyUsed || body?.locked) throw BODY_IS_GONE
  if (body === null) return Buffer.alloc(0)
  const [stream, reader] = [body.getReader(), new BodyReader()]
  const read = reader.read().catch((refusal) => {
    timers.setTimeout(() => stream.cancel().catch(() => {}), LINGER_MS).unref()
    throw refusal
  })
  pump(stream, reader).catch(() => reader.fail(CUT_OFF))
  return read
}

export async function handleFetchRequest(endpoint: Endpoint, request: Request): Promise<Response> {
  const { protocol, host, pathname, search } = new URL(request.url)
  const incoming: Incoming = {
    method: request.method,
    target: pathname + search,
    host,
    isEncrypted: protocol === 'https:',
    header: (name) => request.headers.get(name) ?? undefined,
    readBody: () => readBody(request),
  }
  const { status, headers, body } = await endpoint.answer(incoming)
  return new Response(body || null, { status, headers })
}
