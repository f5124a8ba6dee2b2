import type { Instant } from './clock'
import type { Payload } from './payload'
import { badRequest } from './reply'
import type { RecordedRequest } from './types'

export interface Call {
  request: RecordedRequest
  /** The named groups of the route's path, still percent-encoded. */
  params: Record<string, string | undefined>
  payload: Payload
  receivedAt: Instant
}

export function requireContentType(request: RecordedRequest, expected: string): void {
  const mediaType = request.headers['content-type']?.split(';')[0]?.trim().toLowerCase()
  if (mediaType !== expected) throw badRequest(`Content-Type must be ${expected}.`)
}
