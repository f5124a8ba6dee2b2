// Decides the answer to a request, whichever server it came through.
import { StreamingIngestError } from '../core'
import { CUT_OFF, checkEncoding, isGzip, TOO_LARGE } from './body'
import { allowOrigin, isSameOrigin, type Origins, preflightAnswer } from './cors'
import type { Envelope } from './event'
import { type Answer, type Incoming, Refusal, retryLater } from './http'
import { Ingestion, type Pipeline } from './ingest'
import { MAX_BODY_BYTES, MAX_USER_AGENT_LENGTH, QUICK_BODY_BYTES } from './limits'
import { checkCopies, readBatch, readSingle } from './payload'
import type { Proxies } from './proxy'
import { countRequest, sparseLog } from './report'
import { type Route, routeOf } from './routes'
import { rudderStackSettings, segmentSettings } from './settings'
import { now, type Time } from './times'
import { inTurn } from './turns'
import type { WriteKeys } from './write-keys'

const NOT_FOUND = new Refusal(404, 'Send events to /v1/batch, /v1/track and the like.')
const WRONG_KEY = new Refusal(401, 'The write key is missing or unknown.')
const WRONG_ORIGIN = new Refusal(403, "The page's origin is not among the allowed ones.")
const FULL = retryLater('The collector is full.')
const NOT_STORED = retryLater('The events could not be stored.')

const HIDDEN_HOST =
  "A proxy hides the collector's public host, so browsers are told to send their events elsewhere. " +
  'Have it pass on the Host header, or have it set X-Forwarded-Host and use trustProxy.'
const MAX_LOGGED_ORIGIN_LENGTH = 100

type EventsRoute = Extract<Route, { kind: 'events' }>

export class Endpoint {
  constructor(
    private readonly pipeline: Pipeline,
    private readonly writeKeys: WriteKeys,
    private readonly origins: Origins,
    private readonly proxies: Proxies,
  ) {}

  /** It never rejects. */
  async answer(request: Incoming): Promise<Answer> {
    const origin = request.header('origin')
    let answer: Answer
    try {
      answer = await this.#route(request, origin)
    } catch (error) {
      answer = refusalFor(error, origin).answer
    }
    if (origin !== undefined && this.origins.isListed(origin)) allowOrigin(answer, origin)
    countRequest(answer.status)
    return answer
  }

  #route(request: Incoming, origin: string | undefined): Answer | Promise<Answer> {
    const { method, target } = request
    const mark = target.indexOf('?')
    const query = mark < 0 ? '' : target.slice(mark)
    const route = routeOf(mark < 0 ? target : target.slice(0, mark))
    if (route === undefined) throw NOT_FOUND
    // A browser sends plain text without asking first, so leaving out the CORS headers would not keep it out.
    if (origin !== undefined && !this.origins.isListed(origin)) {
      if (!isSameOrigin(request, origin, this.proxies.hostOf(request))) throw WRONG_ORIGIN
    }
    if (method === 'OPTIONS') return preflightAnswer(request, route.method)
    if (method !== route.method) throw new Refusal(405, `Use ${route.method}.`, { allow: `${route.method}, OPTIONS` })

    switch (route.kind) {
      case 'events':
        return this.#receive(request, route, query)
      case 'library-metrics':
        return { status: 204, headers: {}, body: '' }
      case 'segment-settings': {
        known(this.writeKeys.sourceOf(route.writeKey))
        if (this.proxies.hidesHost(request)) sparseLog.write('error', HIDDEN_HOST)
        const apiHost = `${this.proxies.hostOf(request)}${route.prefix}/v1`
        return segmentSettings(route.writeKey, this.proxies.protocolOf(request), apiHost)
      }
      case 'rudderstack-settings':
        return rudderStackSettings(known(this.writeKeys.sourceOfRequest(request, query, undefined)))
    }
  }

  async #receive(request: Incoming, route: EventsRoute, query: string): Promise<Answer> {
    // The sender stamped the request as it began, however long the body then takes.
    const receivedAt = now()
    checkEncoding(request.header('content-encoding'))
    if (Number(request.header('content-length')) > MAX_BODY_BYTES) throw TOO_LARGE
    const body = await request.readBody()
    const quickBytes = route.type === undefined ? QUICK_BODY_BYTES.batch : QUICK_BODY_BYTES.single
    if (body.length <= quickBytes && !isGzip(body)) return this.#ingest(request, route, query, receivedAt, body)
    return inTurn(body.length, this.#ingest.bind(this, request, route, query, receivedAt, body))
  }

  #ingest(request: Incoming, { type, isShort }: EventsRoute, query: string, receivedAt: Time, body: Buffer) {
    const { writeKey, events, sentAt, context } = type === undefined ? readBatch(body) : readSingle(body)
    const source = known(this.writeKeys.sourceOfRequest(request, query, writeKey))
    if (context) checkCopies(context, events.length)
    const isFromDevice = isShort || request.header('origin') !== undefined
    let found: ReturnType<Envelope['device']> | undefined
    const device = () =>
      (found ??= {
        ip: this.proxies.addressOf(request),
        userAgent: request.header('user-agent')?.slice(0, MAX_USER_AGENT_LENGTH),
      })
    const envelope = { source, receivedAt, type, sentAt, context, isFromDevice, device }
    return new Ingestion(source, events.length).start(events, envelope, this.pipeline)
  }
}

function known(source: string | undefined): string {
  if (source === undefined) throw WRONG_KEY
  return source
}

/** It also logs the cause. Scanners and closed tabs are no news. */
function refusalFor(error: unknown, origin: string | undefined): Refusal {
  if (!(error instanceof Refusal)) {
    // Only snowfeed's own messages are known to hold no value of a row.
    const isOurs = error instanceof StreamingIngestError
    const cause = isOurs ? error.message : 'The channel failed with an error of its own.'
    const errorCode = isOurs ? error.errorCode : 'Fatal'
    sparseLog.write('error', `The collector could not store events. ${cause}`, { errorCode }, errorCode)
    return errorCode === 'ReceiverSaturated' ? FULL : NOT_STORED
  }
  if (error !== NOT_FOUND && error !== CUT_OFF && error.status !== 405) {
    const fields = {
      status: error.status,
      ...(error === WRONG_ORIGIN && { origin: origin?.slice(0, MAX_LOGGED_ORIGIN_LENGTH) }),
    }
    sparseLog.write(error.status >= 500 ? 'error' : 'warn', `The collector refused a request. ${error.message}`, fields)
  }
  return error
}
