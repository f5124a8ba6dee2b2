// The HTTP server around the collector.
import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { Collector } from '../../collector'
import { type Connection, METRICS_TYPE, metricsText } from '../../core'
import type { BrowserLibrary } from './library'

const TIMEOUTS = {
  headersTimeout: 10_000,
  // The collector limits its own bodies. This is for those that are sent to the other paths.
  requestTimeout: 40_000,
  connectionsCheckingInterval: 1000,
  // A load balancer that reuses a socket just as it is closed answers 502. Most keep theirs for a minute.
  keepAliveTimeout: 65_000,
}
const IDLE_CHECK_MS = 100

function reply(response: ServerResponse, status: number, type: string, body: string): void {
  response.writeHead(status, { 'content-type': type, 'cache-control': 'no-store' }).end(body)
}

const replyJson = (response: ServerResponse, status: number, body: object) =>
  reply(response, status, 'application/json', JSON.stringify(body))

export class Service {
  readonly server: Server = createServer(TIMEOUTS, (request, response) => this.#route(request, response))
  readonly #sockets = new Set<Socket>()
  #isDraining = false

  constructor(
    private readonly collector: Collector,
    private readonly connection: Connection,
    readonly library: BrowserLibrary,
    private readonly canStore: () => boolean,
  ) {
    this.server.on('connection', (socket) =>
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket))),
    )
  }

  #route(request: IncomingMessage, response: ServerResponse): void {
    if (this.#isDraining) response.setHeader('connection', 'close')
    const path = request.method === 'GET' || request.method === 'HEAD' ? request.url?.split('?')[0] : undefined
    if (path === '/health') this.#health(response)
    else if (path === '/ready') this.#ready(response)
    else if (path === '/metrics') reply(response, 200, METRICS_TYPE, metricsText())
    else if (path === undefined || !this.library.serve(path, request, response))
      this.collector.handle(request, response)
  }

  /** It is always a 200, because a restart cures none of these. Their messages name the account, and are in the log. */
  #health(response: ServerResponse): void {
    const { ok, problems } = this.connection.health()
    replyJson(response, 200, { ok, problems: problems.map(({ errorCode, since }) => ({ errorCode, since })) })
  }

  #ready(response: ServerResponse): void {
    const ready = !this.#isDraining && this.canStore()
    replyJson(response, ready ? 200 : 503, { ready })
  }

  /** Node does not count a connection as idle until it has had a request, and browsers and proxies open theirs ahead. */
  #closeIdle(): void {
    this.server.closeIdleConnections()
    for (const socket of this.#sockets) if (socket.bytesRead === 0) socket.destroy()
  }

  /** Takes no more connections, and gives the requests under way this long to end. */
  async drain(timeoutMs: number): Promise<void> {
    this.#isDraining = true
    const { server } = this
    const closingIdle = setInterval(() => this.#closeIdle(), IDLE_CHECK_MS)
    const closingAll = setTimeout(() => server.closeAllConnections(), timeoutMs)
    await once(server.close(), 'close')
    clearInterval(closingIdle)
    clearTimeout(closingAll)
  }
}
