import type { IncomingMessage, ServerResponse } from 'node:http'
import { delay } from './delay'
import { Faults, outcomeOf } from './faults'
import type { Connection } from './listener'
import { receive } from './receive'
import type { Account, Reply } from './route'
import { serve } from './router'
import type { Fault, RecordedRequest } from './types'

function send(response: ServerResponse, { status, body, headers }: Reply, extraHeaders: Fault['headers']): void {
  const isText = typeof body === 'string'
  response.statusCode = status
  response.setHeader('content-type', isText ? 'text/plain' : 'application/json')
  for (const [name, value] of Object.entries({ ...headers, ...extraHeaders })) response.setHeader(name, value)
  response.end(isText ? body : JSON.stringify(body))
}

/** Takes each request from arrival to its answer, or to the fault that replaces the answer. */
export class Service {
  readonly requests: RecordedRequest[] = []
  readonly faults = new Faults()
  readonly #account: Account
  readonly #latencyMs: number
  #stopped = false

  constructor(account: Account, latencyMs: number) {
    this.#account = account
    this.#latencyMs = latencyMs
  }

  /** From now on no delayed request takes effect. */
  stop(): void {
    this.#stopped = true
  }

  async handle(incoming: IncomingMessage, response: ServerResponse, connection: Connection): Promise<void> {
    const received = await receive(incoming)
    if (!received) return
    const { route, call } = received
    this.requests.push(call.request)

    const fault = this.faults.take(call.request) ?? {}
    const { stage = 'before', delayMs = 0 } = fault
    if (fault.expireTokens) this.#account.tokens.expireAll()

    if (stage === 'before') await delay(delayMs)
    if (this.#stopped) return
    let outcome = outcomeOf(fault)
    if (outcome === undefined || stage === 'after') {
      const reply = serve(route, call, this.#account)
      outcome ??= reply
    }
    if (stage === 'after') await delay(delayMs)

    await delay(this.#latencyMs)
    if (this.#stopped || outcome === 'hang') return
    if (outcome === 'reset') return connection.reset()
    call.request.status = outcome.status
    send(response, outcome, fault.headers)
  }
}
