// What kind of value a sample holds, and which type holds every kind seen in a column.
import { membersOf, toZonedTimestamp } from '../../core'

const COLUMN_TYPES = {
  text: 'STRING',
  date: 'DATE',
  zonedTime: 'TIMESTAMP_TZ',
  localTime: 'TIMESTAMP_NTZ',
  integer: 'NUMBER(38, 0)',
  bigInteger: 'NUMBER(38, 0)',
  float: 'FLOAT',
  /** The text NaN, or that of an infinity. */
  notFinite: 'FLOAT',
  /** More digits than a FLOAT or a NUMBER(38, 0) keeps. */
  longNumber: 'VARIANT',
  boolean: 'BOOLEAN',
  object: 'VARIANT',
  array: 'VARIANT',
} as const

export type Kind = keyof typeof COLUMN_TYPES

const TEXT_KINDS: Kind[] = ['text', 'date', 'zonedTime', 'localTime']

const NUMBER_DIGITS = 38
const FLOAT_DIGITS = 17
const ZERO = '0'.charCodeAt(0)
const ISO_TIME =
  /^(\d{4}-\d\d-\d\d)(?:([T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?)(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)?)?$/

function kindOfText(text: string): Kind {
  const [, day, time, zone] = ISO_TIME.exec(text) ?? []
  // Date takes 30 February for a day in March.
  if (!day || !new Date(day).toJSON()?.startsWith(day)) return 'text'
  if (!time) return 'date'
  return zone ? 'zonedTime' : 'localTime'
}

/** Such text stays text in JSON, because 01/02/2026 has two readings. */
const DATE_START =
  /^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{4}|[a-z]{3,9} \d\d?,? \d{4})(?![\d.-])/i

function kindOfNumber(written: string): Kind {
  const value = Number(written)
  if (/^-?\d+$/.test(written)) {
    if (Number.isSafeInteger(value)) return 'integer'
    return written.replace('-', '').length <= NUMBER_DIGITS ? 'bigInteger' : 'longNumber'
  }
  // Whole, although written with a point, and beyond what a FLOAT counts exactly.
  if (/^-?\d+\.0+$/.test(written) && !Number.isSafeInteger(value)) return 'longNumber'
  // A pattern that looks for the zeros at the end would take quadratic time.
  const digits = Buffer.from(written.replace(/e.*|\D/gi, ''))
  const isSignificant = (digit: number) => digit !== ZERO
  const span = digits.findLastIndex(isSignificant) - digits.findIndex(isSignificant)
  return span < FLOAT_DIGITS && Number.isFinite(value) ? 'float' : 'longNumber'
}

/**
 * A leading zero or a plus sign marks a code or a phone number, which a number would not keep. So does the form
 * `12E3`, since programs write an exponent with a sign or after a fraction.
 */
const NUMERIC_TEXT = /^-?(?:(?:0|[1-9]\d*)(?:e[-+]\d+)?|(?:0|[1-9]\d*)?\.\d+(?:e[-+]?\d+)?)$/i

/** For a file in which every value is text. */
function kindOfField(text: string): Kind {
  if (NUMERIC_TEXT.test(text)) return kindOfNumber(text)
  if (/^(?:nan|[-+]?inf(?:inity)?)$/i.test(text)) return 'notFinite'
  return /^(?:true|false)$/i.test(text) ? 'boolean' : kindOfText(text)
}

/** What a value may be, although its column's type does not say so. */
export type Likeness = 'date' | 'time' | 'milliseconds' | 'seconds' | 'number'

const [YEAR_2000, YEAR_2100] = [Date.UTC(2000, 0), Date.UTC(2100, 0)]
const LONGEST_TIME = 64

function isTime(text: string): boolean {
  try {
    return /\d:\d\d/.test(text) && Boolean(toZonedTimestamp(text))
  } catch {
    return false
  }
}

export function likenessOf({ kind, text = '' }: Value): Likeness | undefined {
  if (text.length > LONGEST_TIME || (kind !== 'text' && kind !== 'integer' && kind !== 'float')) return undefined
  const isRecent = (ms: number) => ms >= YEAR_2000 && ms < YEAR_2100
  if (isRecent(Number(text))) return 'milliseconds'
  if (isRecent(Number(text) * 1000)) return 'seconds'
  if (kind !== 'text') return undefined
  if (DATE_START.test(text)) return 'date'
  if (isTime(text)) return 'time'
  return /^\(?[-+]?[$€£¥]\s?[\d.,]+\)?$|^[-+]?[\d.,]+\s?[%$€£¥]$/.test(text) ? 'number' : undefined
}

export interface Value {
  name: string
  /** Absent for null. */
  kind?: Kind
  /** A string's content, or a number as it was written. */
  text?: string
}

/** The top-level values of a row. With `isText`, a string counts as what it spells. */
export function valuesIn(json: string, isText: boolean): Value[] {
  return Object.entries(membersOf(json)).map(([name, { text: written }]): Value => {
    if (written === 'null') return { name }
    if (written === 'true' || written === 'false') return { name, kind: 'boolean' }
    if (written[0] === '{' || written[0] === '[') return { name, kind: written[0] === '[' ? 'array' : 'object' }
    if (written[0] !== '"') return { name, text: written, kind: kindOfNumber(written) }
    const text: string = JSON.parse(written)
    return { name, text, kind: isText ? kindOfField(text) : kindOfText(text) }
  })
}

/** Where no narrower type takes every value unchanged, VARIANT does, or STRING if all values are text. */
export function columnTypeOf(kinds: Kind[], isText: boolean): string {
  const widest = isText ? 'STRING' : 'VARIANT'
  const [only = widest, ...others] = new Set(kinds.map((kind) => COLUMN_TYPES[kind]))
  if (others.length === 0) return only === 'VARIANT' || String(kinds) === 'notFinite' ? widest : only
  if (kinds.every((kind) => TEXT_KINDS.includes(kind))) return 'STRING'
  return kinds.every((kind) => kind === 'integer' || COLUMN_TYPES[kind] === 'FLOAT') ? 'FLOAT' : widest
}
