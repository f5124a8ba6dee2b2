// Requests and answers, in a form that belongs to no one server.
import { RETRY_AFTER_SECONDS } from './limits'

export interface Incoming {
  readonly method: string
  /** The path and the query, including any prefix under which the handler is mounted. */
  readonly target: string
  /** The server's own name for itself, for a request with no `Host` header. */
  readonly host?: string
  readonly isEncrypted: boolean
  /** The other end of the socket, if the server tells. */
  readonly address?: string
  /** `name` is in lower case. */
  header(name: string): string | undefined
  /** Gives the bytes as they were sent, or rejects with a `Refusal`. */
  readBody(): Promise<Buffer> | Buffer
}

export interface Answer {
  status: number
  headers: Record<string, string>
  /** It is empty for a 204. */
  body: string
}

export function jsonAnswer(status: number, body: string, headers?: Record<string, string>): Answer {
  return {
    status,
    body,
    headers: { 'content-type': 'application/json', 'x-content-type-options': 'nosniff', ...headers },
  }
}

/**
 * Ends a request of which nothing, or not all, was stored. Its message goes to the sender and to the log, so it is
 * fixed text. It is no `Error`, because a stack would cost more than the rest of the refusal.
 */
export class Refusal {
  constructor(
    readonly status: number,
    readonly message: string,
    readonly headers?: Record<string, string>,
  ) {}

  get answer(): Answer {
    return jsonAnswer(this.status, JSON.stringify({ success: false, error: this.message }), this.headers)
  }
}

/**
 * It is a 503 even for a full buffer. Segment's libraries then back off for minutes, where after a 429 they would use
 * up their retries at the pace of `Retry-After`.
 */
export const retryLater = (cause: string) =>
  new Refusal(503, `${cause} Send the events again later.`, { 'retry-after': String(RETRY_AFTER_SECONDS) })

export const BUSY = retryLater('Too many requests are under way.')
