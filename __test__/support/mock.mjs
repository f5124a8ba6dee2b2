// A scripted service, for what the emulator does not offer: any credentials, request bodies, replies on cue.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import { buffer } from 'node:stream/consumers'
import { promisify } from 'node:util'
import { connect } from './setup.mjs'

const base64url = (value) => Buffer.from(JSON.stringify(value)).toString('base64url')

/** An unsigned JWT, as good as a scoped token to a client. */
export function scopedToken(id = 0, lifetimeSeconds = 3600) {
  const now = Math.floor(Date.now() / 1000)
  return `${base64url({ alg: 'ES256' })}.${base64url({ jti: id, iat: now, exp: now + lifetimeSeconds })}.c2lnbmVk`
}

function kindOf(method, path) {
  if (method === 'PUT') return 'open'
  if (method === 'DELETE') return 'drop'
  if (path === '/v2/streaming/hostname') return 'hostname'
  if (path === '/oauth/token') return 'token'
  if (path.endsWith('/rows')) return 'append'
  if (path.endsWith(':bulk-channel-status')) return 'status'
  return path.endsWith(':pipe-info') ? 'pipe-info' : 'other'
}

/**
 * `script` maps a kind of request to a function, which may be async. It returns `{ status?, headers?, body? }`,
 * or nothing for the usual answer. `script` may be changed while the server runs.
 */
export async function startMock(t, script = {}, tls = undefined) {
  const all = []
  const usual = {
    hostname: (request) => request.headers.host,
    token: () => scopedToken(all.length),
    append: () => ({ message: 'OK' }),
  }

  async function serve(incoming, response) {
    const url = new URL(incoming.url, 'http://127.0.0.1')
    const request = {
      kind: kindOf(incoming.method, url.pathname),
      method: incoming.method,
      path: incoming.url.split('?')[0],
      query: Object.fromEntries(url.searchParams),
      headers: incoming.headers,
      bearer: incoming.headers.authorization?.replace(/^Bearer /, ''),
      body: await buffer(incoming).catch(() => undefined),
    }
    if (!request.body) return
    all.push(request)
    const reply = (await script[request.kind]?.(request)) ?? {}
    const body = reply.body ?? usual[request.kind]?.(request) ?? {}
    response.writeHead(reply.status ?? 200, { 'content-type': 'application/json', ...reply.headers })
    response.end(typeof body === 'string' ? body : JSON.stringify(body))
  }

  const server = tls ? createTlsServer(tls, serve) : createServer(serve)
  // Like the service, it leaves idle connections for the client to close.
  server.keepAliveTimeout = 0
  const sockets = { open: 0, peak: 0 }
  server.on('connection', (socket) => {
    sockets.peak = Math.max(sockets.peak, ++sockets.open)
    socket.once('close', () => sockets.open--)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  const { port } = server.address()
  const url = `${tls ? 'https' : 'http'}://127.0.0.1:${port}`
  return {
    url,
    port,
    script,
    openConnections: promisify(server.getConnections.bind(server)),
    /** The most sockets that were open at one time. */
    peakConnections: () => sockets.peak,
    properties: {
      url,
      account: 'acct',
      user: 'loader',
      role: 'INGEST',
      authorization_type: 'PAT',
      personal_access_token: 'pat-0123456789abcdef',
    },
    requests: (kind) => all.filter((request) => !kind || request.kind === kind),
  }
}

/** A mock and a channel to it. Bodies go uncompressed, so that tests can read them. */
export async function startWithMock(t, script, options) {
  const mock = await startMock(t, script)
  const client = await connect(t, mock.properties, { compression: 'none', ...options })
  return { mock, client, channel: await client.getElasticChannel() }
}

/** Leaves each append unanswered until the test calls its entry in `held`, or calls `release`. */
export function holdAppends(mock) {
  const held = []
  mock.script.append = () => new Promise((answer) => held.push(answer))
  return {
    held,
    release(reply) {
      mock.script.append = undefined
      for (const answer of held) answer(reply)
    },
  }
}

/** The `id` of each row in an uncompressed append. */
export const idsIn = (request) =>
  String(request.body)
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line).id)

export const formOf = (request) => Object.fromEntries(new URLSearchParams(String(request.body)))
