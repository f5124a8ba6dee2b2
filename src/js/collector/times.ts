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

/** Go and .NET write a time that was never set as the year 1. */
export const isUnset = ({ text }: Time): boolean => text.startsWith('0001-01-01')

const DAY_MS = 86_400_000
const TWO_DIGITS = Array.from({ length: 100 }, (_, number) => String(number).padStart(2, '0'))
const REMEMBERED_DAYS = 64
/** `toISOString` costs as much as the rest of a row, and most times fall on a few days. */
const textsOfDays = new Map<number, string>()

function textOfDay(day: number): string {
  let text = textsOfDays.get(day)
  if (text === undefined) {
    if (textsOfDays.size === REMEMBERED_DAYS) textsOfDays.clear()
    text = new Date(day * DAY_MS).toISOString().slice(0, 'YYYY-MM-DDT'.length)
    textsOfDays.set(day, text)
  }
  return text
}

function textOf(ms: number): string {
  const day = Math.floor(ms / DAY_MS)
  const withinDay = ms - day * DAY_MS
  const two = (unitMs: number, units: number) => TWO_DIGITS[Math.floor(withinDay / unitMs) % units]
  return `${textOfDay(day)}${two(3_600_000, 24)}:${two(60_000, 60)}:${two(1000, 60)}.${two(10, 100)}${withinDay % 10}Z`
}

export function now(): Time {
  const ms = Date.now()
  return { text: textOf(ms), ms }
}

/** The sender's clock may be wrong, but it tells how long before the request the event happened. */
export function correctedTime(happened: Time | undefined, sent: Time | undefined, received: Time): string {
  if (happened === undefined || sent === undefined || isUnset(sent)) return (happened ?? received).text
  const ms = received.ms - (sent.ms - happened.ms)
  return ms >= 0 && ms < END_OF_9999_MS ? textOf(ms) : received.text
}
