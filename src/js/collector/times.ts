import { toZonedTimestamp, USUAL_FORMS } from '../core'

export interface Time {
  text: string
  ms: number
}

const USUAL_FORM = USUAL_FORMS.zonedTimestamp as RegExp
const HAS_ZONE = /(?:Z|[+-]\d\d:\d\d)$/
const MAX_LENGTH = 64
const END_OF_9999_MS = Date.UTC(10_000, 0)

/** It reads what a declared timestamp column does, and takes a time with no zone for UTC. */
export function readTime(value: unknown): Time | undefined {
  if (typeof value === 'string' && value.endsWith('Z') && USUAL_FORM.test(value)) {
    return { text: value, ms: Date.parse(value) }
  }
  if (typeof value !== 'number' && (typeof value !== 'string' || value.length > MAX_LENGTH)) return undefined
  try {
    const moment = toZonedTimestamp(value)
    const text = HAS_ZONE.test(moment) ? moment : `${moment}Z`
    return { text, ms: Date.parse(text) }
  } catch {
    return undefined
  }
}

/** Printing a time costs as much as the rest of a row, and a busy server sees each millisecond many times. */
let latest: Time = { text: '', ms: 0 }

export function now(): Time {
  const ms = Date.now()
  if (ms !== latest.ms) latest = { text: new Date(ms).toISOString(), ms }
  return latest
}

/** The sender's clock may be wrong, but it tells how long before the request the event happened. */
export function correctedTime(happened: Time | undefined, sent: Time | undefined, received: Time): string {
  if (happened === undefined || sent === undefined) return (happened ?? received).text
  const ms = received.ms - (sent.ms - happened.ms)
  return ms >= 0 && ms < END_OF_9999_MS && ms !== received.ms ? new Date(ms).toISOString() : received.text
}
