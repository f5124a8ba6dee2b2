import { failure } from '../core'
import type { Answer, Incoming } from './http'

const ANY = '*'
const ORIGIN = /^[a-z][a-z\d+.-]*:\/\/[^/?#*@\s]+\/?$/i
const PREFLIGHT_SECONDS = 86_400

/** As a browser writes it: in lower case, and without a default port or a slash. */
function readOrigin(text: unknown): string {
  if (text === ANY || text === 'null') return text
  if (typeof text === 'string' && ORIGIN.test(text) && URL.canParse(text)) {
    const { protocol, host } = new URL(text)
    return `${protocol}//${host}`
  }
  throw failure('ConfigError', "Each allowed origin must be '*', or like https://shop.example.com, with no path or *.")
}

/** The pages that may send events. */
export class Origins {
  readonly #listed: Set<string>

  constructor(allowedOrigins: unknown = []) {
    if (!Array.isArray(allowedOrigins)) throw failure('ConfigError', 'allowedOrigins must be an array.')
    this.#listed = new Set(allowedOrigins.map(readOrigin))
  }

  isListed(origin: string): boolean {
    return this.#listed.has(origin) || this.#listed.has(ANY)
  }
}

/** A page needs no CORS to reach its own origin, and still names that origin in a POST. */
export function isSameOrigin(request: Incoming, origin: string, host: string | undefined): boolean {
  const site = request.header('sec-fetch-site')
  return site === undefined ? origin === `https://${host}` || origin === `http://${host}` : site === 'same-origin'
}

/** A beacon always carries credentials. The collector reads no cookie, so allowing them gives nothing away. */
export function allowOrigin({ headers }: Answer, origin: string): void {
  headers['access-control-allow-origin'] = origin
  headers['access-control-allow-credentials'] = 'true'
  if (headers['retry-after']) headers['access-control-expose-headers'] = 'retry-after'
}

/** A program can add any header to its library's requests, and the collector reads only those that it knows. */
export function preflightAnswer(request: Incoming, method: string): Answer {
  const headers = {
    'access-control-allow-methods': method,
    'access-control-allow-headers': request.header('access-control-request-headers') ?? '',
    'access-control-max-age': String(PREFLIGHT_SECONDS),
  }
  return { status: 204, headers, body: '' }
}
