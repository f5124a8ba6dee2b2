import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Call } from './call'
import { after } from './clock'
import { Faults, outcomeOf } from './faults'
import type { Connection } from './listener'
import { receive } from './receive'
import type { Reply } from './reply'
import type { AccountState, Route } from './route'
import { namedChannelsOf, serve } from './router'
import type { Fault, RecordedRequest, RequestKind } from './types'

const INGEST_KINDS: RequestKind[] = ['pipe-info', 'open', 'append', 'drop', 'status']
const GONE: Reply = { status: 410, body: 'Gone' }

function send(response: ServerResponse, { status, body, headers }: Reply, extraHeaders: Fault['headers']): void {
  const isText = typeof body === 'string'
  response.statusCode = status
  response.setHeader('content-type', isText ? 'text/plain' : 'application/json')
  for (const [name, value] of Object.entries({ ...headers, ...extraHeaders })) response.setHeader(name, value)
  response.end(isText || Buffer.isBuffer(body) ? body : JSON.stringify(body))
}

/** Takes each request from arrival to its answer, or to the fault that replaces the answer. */
export class Service {
  readonly requests: RecordedRequest[] = []
  readonly faults = new Faults()
  readonly #account: AccountState
  readonly #latencyMs: number
  /** Each cancels the delay of one request. */
  readonly #delays = new Set<() => void>()
  #stopped = false

  constructor(account: AccountState, latencyMs: number) {
    this.#account = account
    this.#latencyMs = latencyMs
  }

  /** Serves on one more port, which becomes the ingest host. Gives its URL. */
  listen(port: number): Promise<string> {
    return this.#account.hosts.add(port, (takesIngest) => this.#handle.bind(this, takesIngest))
  }

  /** Rows on their way commit first, so that no writer waits for them and no later test finds them. */
  reset(): void {
    for (const channel of this.#account.pipes.namedChannels()) channel.commitNow()
    this.#account.loads.reset()
    this.#account.commitLog.clear()
    this.requests.length = 0
    this.faults.clear()
    this.#account.hosts.resumeIngest()
  }

  /** From now on no delayed request or commit takes effect. */
  close(): Promise<void> {
    this.#stopped = true
    for (const cancel of this.#delays) cancel()
    for (const channel of this.#account.pipes.namedChannels()) channel.loseUncommitted()
    this.#account.loads.close()
    return this.#account.hosts.close()
  }

  async #handle(
    takesIngest: () => boolean,
    incoming: IncomingMessage,
    response: ServerResponse,
    connection: Connection,
  ): Promise<void> {
    const received = await receive(incoming)
    if (!received) return
    const { route, call } = received
    this.requests.push(call.request)

    const fault = this.faults.take(call.request) ?? {}
    const { stage = 'before', delayMs = 0 } = fault
    if (fault.expireTokens) this.#account.tokens.expireAll()

    if (stage === 'before') await this.#delay(delayMs)
    if (this.#stopped) return
    let failover = stage === 'before' ? this.#applyChannelFault(fault, route, call) : undefined
    let outcome = outcomeOf(fault)
    if (outcome === undefined || stage === 'after') {
      const isGone = INGEST_KINDS.includes(route.kind) && !takesIngest()
      const reply = isGone ? GONE : serve(route, call, this.#account, fault)
      outcome ??= reply
    }
    if (stage === 'after') {
      // Before any wait, in which the rows could commit.
      failover = this.#applyChannelFault(fault, route, call)
      await this.#delay(delayMs)
    }
    await failover

    await this.#delay(this.#latencyMs)
    if (this.#stopped || outcome === 'hang') return
    if (outcome === 'reset') return connection.reset()
    call.request.status = outcome.status
    send(response, outcome, fault.headers)
  }

  /** Never resolves if the emulator closes first. */
  async #delay(delayMs: number): Promise<void> {
    if (delayMs === 0 || this.#stopped) return
    await new Promise<void>((resolve) => {
      const cancel = after(delayMs, () => {
        this.#delays.delete(cancel)
        resolve()
      })
      this.#delays.add(cancel)
    })
  }

  /** Applies the fault to channels at once. After a failover, the promise waits for the new host to listen. */
  #applyChannelFault(
    { loseUncommitted, invalidate, failoverMs }: Fault,
    route: Route,
    call: Call,
  ): Promise<string> | undefined {
    const affected = loseUncommitted || invalidate ? namedChannelsOf(route, call, this.#account) : []
    for (const channel of affected) {
      if (invalidate) channel.invalidate(invalidate)
      else channel.loseUncommitted()
    }
    if (failoverMs === undefined) return undefined
    for (const channel of this.#account.pipes.namedChannels()) channel.invalidate('ERR_CHANNEL_MUST_BE_REOPENED')
    this.#account.hosts.suspendIngest(failoverMs)
    return this.listen(0)
  }
}
