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

const MINUTE_MS = 60_000
/** `toISOString` costs as much as the rest of a row, and most times fall into the same minute as the one before. */
const lastMinute = { startMs: 0, text: '1970-01-01T00:00:' }

function textOf(ms: number): string {
  const withinMinute = ms % MINUTE_MS
  if (ms - withinMinute !== lastMinute.startMs) {
    lastMinute.startMs = ms - withinMinute
    lastMinute.text = new Date(ms).toISOString().slice(0, lastMinute.text.length)
  }
  const digits = String(100_000 + withinMinute)
  return `${lastMinute.text}${digits.slice(1, 3)}.${digits.slice(3)}Z`
}

export function now(): Time {
  const ms = Date.now()
  return { text: textOf(ms), ms }
}

/** The sender's clock may be wrong, but it tells how long before the request the event happened. */
export function correctedTime(happened: Time | undefined, sent: Time | undefined, received: Time): string {
  if (happened === undefined || sent === undefined) return (happened ?? received).text
  const ms = received.ms - (sent.ms - happened.ms)
  return ms >= 0 && ms < END_OF_9999_MS ? textOf(ms) : received.text
}
