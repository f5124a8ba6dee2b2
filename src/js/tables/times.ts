// Values for DATE, TIME and TIMESTAMP columns. A `Date` or a Temporal value arrives here as its ISO text.

import type { Kind } from './column-type'
import { isRawNumber, Misfit, wrongKind } from './misfit'

// A leap day is left to the full check. Digits are spelt out, because V8 runs a counted repeat at half the speed.
const DAY = String.raw`\d\d\d\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)`
const CLOCK = String.raw`(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d\d\d(?:\d\d\d(?:\d\d\d)?)?)?`

/** Text in these forms is valid, and means to Snowflake what it says. */
export const USUAL_FORMS: Partial<Record<Kind, RegExp>> = {
  date: new RegExp(`^${DAY}$`),
  time: new RegExp(`^${CLOCK}$`),
  localTimestamp: new RegExp(`^${DAY}[T ]${CLOCK}Z?$`),
  zonedTimestamp: new RegExp(String.raw`^${DAY}[T ]${CLOCK}(?:Z|[+-](?:0\d|1[0-4]):[0-5]\d)?$`),
}

const MONTHS = 'january february march april may june july august september october november december'.split(' ')
// Snowflake would store 12/31/19 in the year 19.
const YEAR = String.raw`(?<year>\d{3,4})`
const WEEKDAY = '(?:mon|tue|wed|thu|fri|sat|sun)'
const TIME = String.raw`(?<hour>\d\d?)(?::(?<minute>\d\d?)(?::(?<second>\d\d?)(?:[.,](?<fraction>\d+))?)?)?(?: ?(?<half>[ap]m))?`
const ZONE = String.raw`(?<zone>z|utc|gmt|(?<sign>[+-])(?<zoneHour>\d\d??)(?<zoneMinute>:\d\d?|\d\d)?)`
const TIME_AND_ZONE = `${TIME}(?: ?${ZONE})?`
/** A space stands for any run of white space. */
const form = (source: string) => new RegExp(`^${source.replaceAll(' ?', '\\s*').replaceAll(' ', '\\s+')}$`, 'i')

/** The forms that Snowflake detects by itself. Temporal adds its zone and calendar in square brackets. */
const FORMS = [
  form(
    String.raw`${YEAR}-(?<month>\d\d?)-(?<day>\d\d?)(?:(?:t| )${TIME_AND_ZONE})?(?<zoneName>\[[^\]=]+\])?(?:\[[^\]=]+=[^\]]+\])?`,
  ),
  form(String.raw`(?<month>\d\d?)/(?<day>\d\d?)/${YEAR}(?: ${TIME_AND_ZONE})?`),
  form(String.raw`(?:${WEEKDAY}, ?)?(?<day>\d\d?)(?:-| )(?<month>[a-z]+)(?:-| )${YEAR}(?: ${TIME_AND_ZONE})?`),
  form(String.raw`${WEEKDAY} (?<month>[a-z]+) (?<day>\d\d?) ${TIME_AND_ZONE} ${YEAR}`),
]
const TIME_FORM = form(TIME_AND_ZONE)
/** Such as 20260131134530. */
const COMPACT_TIMESTAMP = /^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d$/

/** As seconds, this is in the year 5138, and as milliseconds in 1973. */
const LEAST_EPOCH_MS = 1e11
const END_OF_9999_MS = Date.UTC(10_000, 0)
const MOST_OFFSET_HOURS = 18
const FRACTION_DIGITS = 9

type Parts = Record<string, string | undefined>

/** A point in time as ISO 8601 writes it. */
interface Moment {
  day: string
  clock: string
  /** With its point, or empty. */
  fraction: string
  /** `Z`, an offset, or empty. */
  zone: string
}

const two = (part: number | string = 0) => String(part).padStart(2, '0')

function readMoment(value: unknown): Moment {
  const text = typeof value === 'string' ? value.trim() : undefined
  if (typeof value === 'number' || typeof value === 'bigint') return momentOfEpoch(Number(value))
  if (isRawNumber(value)) return momentOfEpoch(Number(value.text))
  if (text === undefined) throw wrongKind('a Date, a Temporal value, ISO 8601 text or epoch milliseconds', value)
  if (COMPACT_TIMESTAMP.test(text))
    throw new Misfit('Snowflake would read its digits as milliseconds. Add the separators')
  if (/^-?\d+$/.test(text)) return momentOfEpoch(Number(text))
  for (const each of FORMS) {
    const parts = each.exec(text)?.groups
    if (parts) return { day: dayOf(parts), ...clockOf(parts), zone: zoneOf(parts) }
  }
  throw new Misfit('It is not a date from the years 0 to 9999, such as 2026-01-31 or 2026-01-31T13:45:30Z')
}

function momentOfEpoch(ms: number): Moment {
  if (ms < LEAST_EPOCH_MS) throw new Misfit('A number under 10^11 is probably seconds. Give milliseconds or a Date')
  if (!(ms < END_OF_9999_MS)) throw new Misfit('As milliseconds since 1970, it is no time before the year 10000')
  const iso = new Date(ms).toISOString()
  const belowMs = String(ms).split('.')[1] ?? ''
  return { day: iso.slice(0, 10), clock: iso.slice(11, 19), fraction: iso.slice(19, 23) + belowMs, zone: 'Z' }
}

function dayOf({ year = '', month = '', day }: Parts): string {
  const named = month.toLowerCase()
  const number = Number(month) || MONTHS.findIndex((name) => name === named || name.slice(0, 3) === named) + 1
  const text = `${year.padStart(4, '0')}-${two(number)}-${two(day)}`
  // Date takes 30 February for a day in March.
  if (!new Date(text).toJSON()?.startsWith(text)) throw new Misfit('That day does not exist')
  return text
}

function clockOf({
  hour = '0',
  minute = '0',
  second = '0',
  fraction,
  half,
}: Parts): Pick<Moment, 'clock' | 'fraction'> {
  const isHour = half ? Number(hour) >= 1 && Number(hour) <= 12 : Number(hour) < 24
  if (!isHour || Number(minute) > 59 || Number(second) > 59) throw new Misfit('That time of day does not exist')
  const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0) : hour
  return {
    clock: `${two(hours)}:${two(minute)}:${two(second)}`,
    fraction: fraction ? `.${fraction.slice(0, FRACTION_DIGITS)}` : '',
  }
}

function zoneOf({ zone, zoneName, sign, zoneHour, zoneMinute = '0' }: Parts): string {
  if (zoneName && !zone) throw new Misfit('It names a zone and gives no offset')
  if (!sign) return zone ? 'Z' : ''
  const minutes = zoneMinute.replace(':', '')
  if (Number(zoneHour) > MOST_OFFSET_HOURS || Number(minutes) > 59) throw new Misfit('That offset does not exist')
  return `${sign}${two(zoneHour)}:${two(minutes)}`
}

/** The day is the one that the text gives, which for a `Date` is its day in UTC. */
export function toDate(value: unknown): string {
  return readMoment(value).day
}

export function toZonedTimestamp(value: unknown): string {
  const { day, clock, fraction, zone } = readMoment(value)
  return `${day}T${clock}${fraction}${zone}`
}

/** Snowflake would drop an offset and keep the local clock, so one column would mix the zones of its senders. */
export function toLocalTimestamp(value: unknown): string {
  const { day, clock, fraction, zone } = readMoment(value)
  if (zone === '' || zone === 'Z') return `${day}T${clock}${fraction}${zone}`
  const utc = new Date(`${day}T${clock}${zone}`).toISOString()
  if (!/^\d{4}-/.test(utc)) throw new Misfit('In UTC it is outside the years 0 to 9999')
  return `${utc.slice(0, 19)}${fraction}Z`
}

export function toTime(value: unknown): string {
  if (typeof value !== 'string') throw wrongKind('text such as 13:45:30, or a Temporal.PlainTime', value)
  const text = value.trim()
  const parts = TIME_FORM.exec(text)?.groups
  // Snowflake would read 134530 as a count of seconds.
  if (!parts || /^\d+$/.test(text)) throw new Misfit('It is not a time of day alone, such as 13:45:30')
  if (parts.zone) throw new Misfit('It has an offset or a Z, for which Snowflake drops the row')
  const { clock, fraction } = clockOf(parts)
  return clock + fraction
}
