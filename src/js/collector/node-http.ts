// The collector for `node:http`, and so for Express and Fastify.
import type { IncomingMessage, ServerResponse } from 'node:http'
import { timers } from '../core'
import { BodyReader, CUT_OFF } from './body'
import type { Endpoint } from './endpoint'
import { type Answer, type Incoming, Refusal } from './http'
import { LINGER_MS } from './limits'
import { sparseLog } from './report'

/** What a framework adds to a request whose body it has read. */
type FrameworkRequest = IncomingMessage & { originalUrl?: string; body?: unknown; rawBody?: unknown }

const BODY_IS_GONE = new Refusal(
  500,
  'Something has read the body before the collector. Mount the collector first, or put the body in request.body.',
)
const UNWRITABLE = new Refusal(400, 'The body is nested too deeply.')

class NodeRequest implements Incoming {
  readonly method: string
  readonly target: string
  /** A socket forgets it once the sender has hung up. */
  readonly address: string | undefined

  constructor(private readonly request: FrameworkRequest) {
    this.method = request.method ?? ''
    this.target = request.originalUrl ?? request.url ?? ''
    this.address = request.socket?.remoteAddress
  }

  get host(): string | undefined {
    return this.header(':authority')
  }

  get isEncrypted(): boolean {
    return 'encrypted' in this.request.socket
  }

  header(name: string): string | undefined {
    return this.request.headers[name] as string | undefined
  }

  readBody(): Promise<Buffer> | Buffer {
    const { request } = this
    // A parser that passed over this type of body may have set `body` all the same.
    if (request.readableEnded || request.readableDidRead) return bodyFromFramework(request)
    if (request.destroyed) throw CUT_OFF
    const reader = new BodyReader()
    request
      .on('data', (chunk: Buffer | string) => reader.add(typeof chunk === 'string' ? Buffer.from(chunk) : chunk))
      .on('end', () => reader.end())
      .on('close', () => reader.fail(CUT_OFF))
      .resume()
    return reader.read()
  }
}

/** Parsed JSON is written out again, so that it meets the same limits as any other body. */
function bodyFromFramework({ rawBody, body }: FrameworkRequest): Buffer {
  const given = rawBody ?? body
  if (given === undefined) throw BODY_IS_GONE
  if (Buffer.isBuffer(given)) return given
  if (typeof given === 'string') return Buffer.from(given)
  try {
    return Buffer.from(JSON.stringify(given, noticeRounding))
  } catch {
    throw UNWRITABLE
  }
}

function noticeRounding(_key: string, value: unknown): unknown {
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    sparseLog.write('warn', 'A body parser may have rounded a large number. Mount the collector before it.')
  }
  return value
}

/** Over HTTP/2, a request has a stream of its own, which destroying the request leaves open. */
function cutOff(request: IncomingMessage & { stream?: { close?(): void } }): void {
  if (request.complete) return
  request.stream?.close?.()
  request.destroy()
}

function send(request: IncomingMessage, response: ServerResponse, { status, headers, body }: Answer): void {
  if (response.headersSent) return
  if (status !== 204) headers['content-length'] = String(Buffer.byteLength(body))
  response.writeHead(status, headers).end(body)
  if (request.complete || request.destroyed) return
  timers.setTimeout(cutOff, LINGER_MS, request).unref()
}

export function handleNodeRequest(endpoint: Endpoint, request: IncomingMessage, response: ServerResponse): void {
  endpoint
    .answer(new NodeRequest(request))
    .then((answer) => send(request, response, answer))
    .catch(() => response.destroy())
}
