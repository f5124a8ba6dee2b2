// What the browser libraries ask their vendor for before they send anything.
import { type Answer, jsonAnswer } from './http'

/** The answer repeats the request's own host, so no shared cache may keep it. */
const CACHING = { 'cache-control': 'private, max-age=300', vary: 'origin' }

/** `apiHost` is the collector's host and path, up to and including `/v1`. */
export function segmentSettings(writeKey: string, protocol: string, apiHost: string): Answer {
  // Without `keepalive`, the browser cancels a request when its page closes.
  const destination = { apiKey: writeKey, protocol, apiHost, deliveryStrategy: { config: { keepalive: true } } }
  // By default the library would report on itself to Segment.
  const settings = { integrations: { 'Segment.io': destination }, metrics: { sampleRate: 0, host: apiHost } }
  return jsonAnswer(200, JSON.stringify(settings), CACHING)
}

export function rudderStackSettings(source: string): Answer {
  const statsCollection = { errors: { enabled: false }, metrics: { enabled: false } }
  const settings = {
    source: { id: source, name: source, enabled: true, config: { statsCollection }, destinations: [] },
  }
  return jsonAnswer(200, JSON.stringify(settings), CACHING)
}
