import type { Catalog } from './catalog'
import type { Credentials } from './credentials'
import type { FileLoads } from './files/loads'
import type { Hosts } from './hosts'
import type { NamedChannel } from './named-channel'
import type { Payload } from './payload'
import type { ScopedTokens } from './scoped-tokens'
import type { Statements } from './sql/statements'
import type { EmulatorOptions, Fault, RecordedRequest, RequestKind } from './types'

/** The state of one emulator, which its routes share. */
export interface Account {
  credentials: Credentials
  tokens: ScopedTokens
  catalog: Catalog
  statements: Statements
  loads: FileLoads
  hosts: Hosts
  commitDelayMs: number
  rejectRow: EmulatorOptions['rejectRow']
}

export interface Call {
  request: RecordedRequest
  /** The named groups of the route's path, still percent-encoded. */
  params: Record<string, string | undefined>
  payload: Payload
}

export interface Reply {
  status: number
  /** A string or a Buffer goes as it is, an object as JSON. */
  body: string | object
  headers?: Record<string, string>
}

export interface Route {
  kind: RequestKind
  method: string
  path: RegExp
  /** Checks the caller's credentials, takes effect and answers, or throws a `Refusal`. */
  serve(call: Call, account: Account, fault: Fault): Reply
  /** The channels that a fault on this call strikes. May throw a `Refusal`. */
  namedChannels?(call: Call, account: Account): NamedChannel[]
}

/** An error answer. Its message never quotes a credential or a row. */
export class Refusal extends Error {
  readonly reply: Reply

  constructor(status: number, code: string, message: string) {
    super(message)
    this.reply = { status, body: { code, message } }
  }
}

export function badRequest(message: string): Refusal {
  return new Refusal(400, 'INVALID_REQUEST', message)
}

export function requireContentType(request: RecordedRequest, expected: string): void {
  const mediaType = request.headers['content-type']?.split(';')[0]?.trim().toLowerCase()
  if (mediaType !== expected) throw badRequest(`Content-Type must be ${expected}.`)
}
