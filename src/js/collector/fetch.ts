// The collector for the Fetch API, as in Next.js, Hono and Bun.
import { BodyReader, CUT_OFF } from './body'
import type { Endpoint } from './endpoint'
import { type Incoming, Refusal } from './http'

const BODY_IS_GONE = new Refusal(500, 'Something has read the body before the collector. Give the collector a clone.')

function readBody({ body, bodyUsed }: Request): Promise<Buffer> | Buffer {
  if (bodyUsed || body?.locked) throw BODY_IS_GONE
  if (body === null) return Buffer.alloc(0)
  const [stream, reader] = [body.getReader(), new BodyReader()]
  async function pump(): Promise<void> {
    while (!reader.isDone) {
      const { done, value } = await stream.read()
      if (done) reader.end()
      else reader.add(value)
    }
  }
  pump().catch(() => reader.fail(CUT_OFF))
  // The rest is left to the server. Cancelling the stream would make some close the socket before the answer is out.
  return reader.body.finally(() => stream.releaseLock())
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
