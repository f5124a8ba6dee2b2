// Dates and times as JSON text. `digits` is the number of fractional digits of the unit: 3, 6 or 9.
import { ascii, type Output } from './output'

const COLON = ascii(':')
const POINT = ascii('.')
const DAY_SECONDS = 86_400
/** The Gregorian calendar repeats after 400 years. */
const CYCLE_DAYS = 146_097
const JULIAN_DAY_OF_1970 = 2_440_588
// DuckDB stores an infinite date or timestamp as the largest integer, or its negative.
const INFINITE_DATE = 2 ** 31 - 1
const INFINITE_TIMESTAMP = 2n ** 63n - 1n

const pad = (value: number, width: number) => `${value}`.padStart(width, '0')
const infinity = (value: number | bigint) => (value < 0 ? '"-Infinity"' : '"Infinity"')

/** A year outside 0000 to 9999 gets a sign and six or more digits, as in ISO 8601. */
function calendarDay(days: number): string {
  // Date covers fewer years than Parquet does.
  const cycles = Math.floor(days / CYCLE_DAYS)
  const date = new Date((days - cycles * CYCLE_DAYS) * DAY_SECONDS * 1000)
  const year = date.getUTCFullYear() + 400 * cycles
  const yearText = year >= 0 && year <= 9999 ? pad(year, 4) : (year < 0 ? '-' : '+') + pad(Math.abs(year), 6)
  return `${yearText}-${pad(date.getUTCMonth() + 1, 2)}-${pad(date.getUTCDate(), 2)}`
}

function writeClock(seconds: number, fraction: number, digits: number, output: Output): void {
  const hours = Math.floor(seconds / 3600)
  if (hours < 100) output.digits(hours, 2)
  else output.text(`${hours}`)
  output.byte(COLON)
  output.digits(Math.floor(seconds / 60) % 60, 2)
  output.byte(COLON)
  output.digits(seconds % 60, 2)
  output.byte(POINT)
  output.digits(fraction, digits)
}

export const dateText = (days: number) => (Math.abs(days) === INFINITE_DATE ? infinity(days) : `"${calendarDay(days)}"`)

/** A time outside the day keeps its sign and its hours, so that it is not taken for another time. */
export function timeFormat(digits: number) {
  const perSecond = 10n ** BigInt(digits)
  return (ticks: number | bigint, output: Output): void => {
    const size = BigInt(ticks < 0 ? -ticks : ticks)
    output.text(ticks < 0 ? '"-' : '"')
    writeClock(Number(size / perSecond), Number(size % perSecond), digits, output)
    output.text('"')
  }
}

export function timestampFormat(digits: number, isUtc: boolean, hasInfinity: boolean) {
  const perSecond = 10 ** digits
  const perDay = BigInt(perSecond * DAY_SECONDS)
  const ending = Buffer.from(isUtc ? 'Z"' : '"')
  // Neighbouring rows mostly share their day.
  let dayStart = 0n
  let dayEnd = 0n
  let day = Buffer.alloc(0)
  return (ticks: bigint, output: Output): void => {
    if (hasInfinity && (ticks === INFINITE_TIMESTAMP || -ticks === INFINITE_TIMESTAMP)) {
      output.text(infinity(ticks))
      return
    }
    if (ticks < dayStart || ticks >= dayEnd) {
      const days = ticks / perDay - (ticks % perDay < 0n ? 1n : 0n)
      dayStart = days * perDay
      dayEnd = dayStart + perDay
      day = Buffer.from(`"${calendarDay(Number(days))}T`)
    }
    const sinceMidnight = Number(ticks - dayStart)
    const seconds = Math.floor(sinceMidnight / perSecond)
    output.copy(day)
    writeClock(seconds, sinceMidnight - seconds * perSecond, digits, output)
    output.copy(ending)
  }
}

/** INT96 holds nanoseconds and a Julian day. It does not say whether it is in UTC. */
export function int96Format() {
  const format = timestampFormat(9, false, false)
  const perDay = BigInt(DAY_SECONDS * 1e9)
  return (bytes: Buffer, start: number, _end: number, output: Output): void =>
    format(BigInt(bytes.readInt32LE(start + 8) - JULIAN_DAY_OF_1970) * perDay + bytes.readBigInt64LE(start), output)
}
