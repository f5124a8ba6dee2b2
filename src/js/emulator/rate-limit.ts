import { type Instant, msBetween } from './clock'
import { HttpError } from './reply'

const WINDOW_MS = 1000
const MAX_REQUESTS = 10
const MAX_BYTES = 20_000_000

/** A Named channel's limits, over a sliding second. A request refused here does not count. */
export class RateLimit {
  #admitted: { at: Instant; bytes: number }[] = []

  admit(at: Instant, bytes: number): void {
    const recent = this.#admitted.filter((earlier) => msBetween(earlier.at, at) < WINDOW_MS)
    if (recent.length >= MAX_REQUESTS) throw rateLimited(`${MAX_REQUESTS} requests`)
    if (recent.reduce((sum, earlier) => sum + earlier.bytes, bytes) > MAX_BYTES) {
      throw rateLimited(`${MAX_BYTES} uncompressed bytes`)
    }
    this.#admitted = [...recent, { at, bytes }]
  }
}

function rateLimited(limit: string): HttpError {
  return new HttpError(429, 'RATE_LIMIT_EXCEEDED', `A channel takes at most ${limit} a second.`)
}
