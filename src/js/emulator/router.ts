import type { Call } from './call'
import type { NamedChannel } from './named-channel'
import { HttpError, type Reply } from './reply'
import type { AccountState, Route } from './route'
import { driverRoutes } from './routes/driver'
import { elasticRoutes } from './routes/elastic'
import { fileRoutes } from './routes/files'
import { handshakeRoutes } from './routes/handshake'
import { namedRoutes } from './routes/named'
import { oauthRoutes } from './routes/oauth'
import { pipeInfoRoutes } from './routes/pipe-info'
import { sqlRoutes } from './routes/sql'
import { statusRoutes } from './routes/status'
import { telemetryRoutes } from './routes/telemetry'
import type { Fault } from './types'

const MAX_BODY_BYTES = 4_194_304
const ACCEPTS_JSON = /(^|,)\s*(application\/(json|\*)|\*\/\*)\s*(;|,|$)/i

/** The first match wins. */
const ROUTES = [
  ...oauthRoutes,
  ...handshakeRoutes,
  ...elasticRoutes,
  ...namedRoutes,
  ...statusRoutes,
  ...pipeInfoRoutes,
  ...sqlRoutes,
  ...fileRoutes,
  ...driverRoutes,
  ...telemetryRoutes,
]

// It has a code because clients retry a 404 without one.
const UNKNOWN_ROUTE: Route = {
  kind: 'other',
  method: '*',
  path: /^/,
  serve({ request }) {
    throw new HttpError(404, 'NOT_EMULATED', `The emulator does not serve ${request.method} ${request.path}.`)
  },
}

export function findRoute(method: string, path: string): { route: Route; params: Call['params'] } {
  const route = ROUTES.find((route) => route.method === method && route.path.test(path)) ?? UNKNOWN_ROUTE
  return { route, params: route.path.exec(path)?.groups ?? {} }
}

/** The Named channels that a call is about. A malformed call is about none. */
export function namedChannelsOf(route: Route, call: Call, account: AccountState): NamedChannel[] {
  try {
    return route.namedChannels?.(call, account) ?? []
  } catch (error) {
    if (error instanceof HttpError) return []
    throw error
  }
}

/** Applies the rules that hold for every call, and then the route. */
export function serve(route: Route, call: Call, account: AccountState, fault: Fault): Reply {
  try {
    if (call.request.bodyBytes > MAX_BODY_BYTES) {
      throw new HttpError(413, 'REQUEST_BODY_TOO_LARGE', `The body as sent is over ${MAX_BODY_BYTES} bytes.`)
    }
    if (!driverRoutes.includes(route) && !ACCEPTS_JSON.test(call.request.headers.accept ?? '')) {
      throw new HttpError(400, '391902', 'Unsupported Accept header. Send "Accept: application/json".')
    }
    return route.serve(call, account, fault)
  } catch (error) {
    if (error instanceof HttpError) return error.reply
    throw error
  }
}
