// The formats that Snowflake's AUTO detection takes.
import { RealDate } from '../clock'
import { parseDecimal, toUnits } from './decimal'

export const DAY_SECONDS = 86_400
export const SECOND_NANOS = 1_000_000_000n

/** What a clock on the wall shows, counted from its own 1970-01-01. */
export interface WallTime {
  seconds: number
  nanos: number
  /** How far that clock is ahead of UTC, if the text said. */
  offsetSeconds?: number
}

const MONTHS = 'january february march april may june july august september october november december'.split(' ')
const FIRST_SECOND = RealDate.parse('0000-01-01T00:00:00Z') / 1000
const LAST_SECOND = RealDate.parse('9999-12-31T23:59:59Z') / 1000
/** An epoch integer from here on is in the next smaller unit: the milliseconds in a year. */
const UNIT_THRESHOLD = 31_536_000_000

const YEAR = '(?<year>\\d{1,4})'
const MONTH = '(?<month>\\d\\d?)'
const MONTH_NAME = '(?<monthName>[a-z]+)'
const DAY = '(?<day>\\d\\d?)'
const WEEKDAY = '(?:mon|tue|wed|thu|fri|sat|sun)'
const HOUR = '(?<hour>\\d\\d?)'
const MINUTE = ':(?<minute>\\d\\d?)'
const SECOND = ':(?<second>\\d\\d?)(?:\\.(?<fraction>\\d+))?'
const MERIDIEM = '(?: *(?<meridiem>[ap]m))?'
const ZONE = ' *(?<zone>z|(?<sign>[+-])(?<zoneHour>\\d\\d?)(?::?(?<zoneMinute>\\d\\d?))?)'

const whole = (pattern: string) => new RegExp(`^${pattern}$`, 'i')
const TIME_FORMAT = whole(`${HOUR}${MINUTE}(?:${SECOND})?${MERIDIEM}`)
const TIMESTAMP_FORMATS = [
  `${YEAR}-${MONTH}-${DAY}(?:(?:t| +)${HOUR}(?:${MINUTE}(?:${SECOND})?(?:${ZONE})?)?)?`,
  `${DAY}-${MONTH_NAME}-${YEAR}`,
  `${MONTH}/${DAY}/${YEAR}(?: +${HOUR}${MINUTE}${SECOND})?`,
  `${WEEKDAY}, *${DAY} +${MONTH_NAME} +${YEAR} +${HOUR}${MINUTE}${SECOND}${MERIDIEM}(?:${ZONE})?`,
  `${WEEKDAY} +${MONTH_NAME} +${DAY} +${HOUR}${MINUTE}${SECOND}${ZONE} +${YEAR}`,
].map(whole)

type Fields = Partial<Record<string, string>>

function timeOfDay({ hour = '0', minute = '0', second = '0', fraction = '', meridiem }: Fields): WallTime | undefined {
  const [hours, minutes, seconds] = [Number(hour), Number(minute), Number(second)]
  if (minutes > 59 || seconds > 59 || (meridiem ? hours < 1 || hours > 12 : hours > 23)) return undefined
  const hourOfDay = meridiem ? (hours % 12) + (meridiem.toLowerCase() === 'pm' ? 12 : 0) : hours
  return { seconds: hourOfDay * 3600 + minutes * 60 + seconds, nanos: Number(fraction.slice(0, 9).padEnd(9, '0')) }
}

function startOfDay({ year, month, monthName, day }: Fields): number | undefined {
  const word = monthName?.toLowerCase()
  const monthIndex = word ? MONTHS.findIndex((name) => word === name || word === name.slice(0, 3)) : Number(month) - 1
  const date = new RealDate(0)
  // Unlike `Date.UTC`, this takes a year under 100 as it is. A day that does not exist spills into another month.
  date.setUTCFullYear(Number(year), monthIndex, Number(day))
  return date.getUTCMonth() === monthIndex ? date.getTime() / 1000 : undefined
}

/** A time of day with no zone. */
export function parseTime(text: string): WallTime | undefined {
  const fields = TIME_FORMAT.exec(text.trim())?.groups
  return fields && timeOfDay(fields)
}

/** A date, with or without a time. */
export function parseTimestamp(text: string): WallTime | undefined {
  const trimmed = text.trim()
  const fields = TIMESTAMP_FORMATS.find((format) => format.test(trimmed))?.exec(trimmed)?.groups
  if (!fields) return undefined
  const [start, time] = [startOfDay(fields), timeOfDay(fields)]
  const [zoneHours, zoneMinutes] = [Number(fields.zoneHour ?? 0), Number(fields.zoneMinute ?? 0)]
  if (start === undefined || !time || zoneHours > 23 || zoneMinutes > 59) return undefined
  const offsetSeconds = (fields.sign === '-' ? -60 : 60) * (zoneHours * 60 + zoneMinutes)
  return { seconds: start + time.seconds, nanos: time.nanos, offsetSeconds: fields.zone ? offsetSeconds : undefined }
}

export const isEpochText = (text: string) => /^\s*[+-]?\d+\s*$/.test(text)

/** A count of seconds, milliseconds, microseconds or nanoseconds, whichever its size suggests. The result is in UTC. */
export function parseEpoch(text: string): WallTime | undefined {
  const decimal = parseDecimal(text)
  const steps = [1, 1e3, 1e6].filter((factor) => Number(text) >= UNIT_THRESHOLD * factor).length
  const total = decimal && toUnits(decimal, 38, 9 - 3 * steps)
  if (total === undefined) return undefined
  const nanos = ((total % SECOND_NANOS) + SECOND_NANOS) % SECOND_NANOS
  const seconds = Number((total - nanos) / SECOND_NANOS)
  return seconds >= FIRST_SECOND && seconds <= LAST_SECOND
    ? { seconds, nanos: Number(nanos), offsetSeconds: 0 }
    : undefined
}
