import { RealDate } from '../clock'
import { type ColumnType, cannotCast, quoted, RowError, stringFor } from './column-type'
import { printUnits } from './decimal'
import { isNumber, isString, textOf } from './json-text'
import {
  DAY_SECONDS,
  isEpochText,
  parseEpoch,
  parseTime,
  parseTimestamp,
  SECOND_NANOS,
  type WallTime,
} from './time-formats'
import { offsetOf, toAccountZone } from './time-zone'

const ISO_TIME = /^\d\d:\d\d(:\d\d(\.\d{1,9})?)?$/
const ISO_TIMESTAMP = /^\d{4}-\d\d-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d{1,9})?)?( ?(Z|[+-]\d\d(:?\d\d)?))?)?)?$/
/** The SQL API adds this to an offset's minutes, to keep them positive. */
const OFFSET_BIAS_MINUTES = 1440

const truncated = (time: WallTime, precision: number): WallTime => ({
  ...time,
  nanos: time.nanos - (time.nanos % 10 ** (9 - precision)),
})

/** With no zone, and with three, six or nine decimals if it needs any. */
function isoText({ seconds, nanos }: WallTime): string {
  const fraction = `.${String(nanos).padStart(9, '0')}`.replace(/\.?(000)+$/, '')
  return new RealDate(seconds * 1000).toISOString().replace('.000Z', fraction)
}

function zoneText(offsetSeconds: number): string {
  if (offsetSeconds === 0) return 'Z'
  return (offsetSeconds < 0 ? '-' : '+') + isoText({ seconds: Math.abs(offsetSeconds), nanos: 0 }).slice(11, 16)
}

const secondsCell = (seconds: number, nanos: number) => printUnits(BigInt(seconds) * SECOND_NANOS + BigInt(nanos), 9)

/** How the SQL API writes this instant. */
export const instantCell = (epochMs: number) => printUnits(BigInt(epochMs) * 1_000_000n, 9)

export const DATE: ColumnType = {
  name: 'DATE',
  family: 'other',
  store(json) {
    const text = stringFor(json, 'DATE')
    const time = isEpochText(text) ? parseEpoch(text) : parseTimestamp(text)
    if (!time) throw new RowError('date', `Date ${quoted(json)} is not recognized`)
    return { value: isoText(time).slice(0, 10), cell: String(Math.floor(time.seconds / DAY_SECONDS)) }
  },
}

export const timeType = (precision: number): ColumnType => ({
  name: `TIME(${precision})`,
  family: 'other',
  store(json) {
    const text = stringFor(json, 'TIME')
    const sent = isEpochText(text) ? parseEpoch(text) : parseTime(text)
    if (!sent) throw new RowError('time', `Time ${quoted(json)} is not recognized`)
    const time = truncated(sent, precision)
    const secondOfDay = time.seconds - Math.floor(time.seconds / DAY_SECONDS) * DAY_SECONDS
    const isUnchanged = ISO_TIME.test(text) && time.nanos === sent.nanos
    return { value: isUnchanged ? text : isoText(time).slice(11), cell: secondsCell(secondOfDay, time.nanos) }
  },
})

export type TimestampKind = 'NTZ' | 'LTZ' | 'TZ'

function readTimestamp(json: string, kind: TimestampKind): WallTime {
  if (!isString(json) && !isNumber(json)) throw cannotCast(json, `TIMESTAMP_${kind}`)
  const text = textOf(json)
  const isEpoch = isNumber(json) || isEpochText(text)
  const time = isEpoch ? parseEpoch(text) : parseTimestamp(text)
  if (!time) throw new RowError('timestamp', `Timestamp ${quoted(json)} is not recognized`)
  return isEpoch && kind !== 'LTZ' ? toAccountZone(time) : time
}

export const timestampType = (kind: TimestampKind, precision: number): ColumnType => ({
  name: `TIMESTAMP_${kind}(${precision})`,
  family: kind === 'TZ' ? 'other' : 'timestamp',
  store(json) {
    const text = textOf(json)
    const sent = readTimestamp(json, kind)
    const time = truncated(sent, precision)
    const isUnchanged = ISO_TIMESTAMP.test(text) && time.nanos === sent.nanos
    if (kind === 'NTZ') {
      // Dropping an offset of zero changes nothing for a reader who takes the column to be in UTC.
      return {
        value: isUnchanged && !time.offsetSeconds ? text : isoText(time),
        cell: secondsCell(time.seconds, time.nanos),
      }
    }
    // An offset is stored in minutes. Before 1883 the account's zone had seconds too.
    const offsetSeconds = offsetOf(time)
    const offsetMinutes = Math.trunc(offsetSeconds / 60)
    const utcSeconds = time.seconds - offsetSeconds
    const value = isUnchanged
      ? text
      : isoText({ ...time, seconds: utcSeconds + offsetMinutes * 60 }) + zoneText(offsetMinutes * 60)
    const zone = kind === 'TZ' ? ` ${offsetMinutes + OFFSET_BIAS_MINUTES}` : ''
    return { value, cell: secondsCell(utcSeconds, time.nanos) + zone }
  },
})
