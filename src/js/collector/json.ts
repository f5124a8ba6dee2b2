// `JSON.parse`, except that it rounds no number and builds nothing that is past the limits. One pass over the bytes
// finds long numbers and deep events. Each is cut out of the text, and a placeholder stands in for it during the parse.
import { randomBytes } from 'node:crypto'
import { RawJson } from '../core'
import { Refusal } from './http'
import { MAX_EVENT_DEPTH, MAX_EVENTS, MAX_LONG_NUMBERS } from './limits'

export const TOO_MANY = new Refusal(413, `A batch may have ${MAX_EVENTS} events.`)
const TOO_MANY_NUMBERS = new Refusal(
  413,
  `A body may have ${MAX_LONG_NUMBERS} numbers that are long or have a large exponent.`,
)

/** It stands for an event that was left unread. */
export const TOO_DEEP = Symbol('too deep')

/** The key of a placeholder. It never leaves the process, so no sender can write one. */
const MARK = randomBytes(12).toString('hex')

/** A double holds every decimal of this many digits, with an exponent of that many. */
const [SAFE_DIGITS, SAFE_EXPONENT_DIGITS] = [15, 2]
const MAX_DOUBLE_LENGTH = 40
const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/
/** It also matches an escaped backslash and a whole pair, so as to pass over them. */
const SURROGATE_ESCAPE =
  /\\\\|\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|(\\u[dD][89a-fA-F][\da-fA-F]{2})/g
/** A `bigint` takes more than linear time to read and print. */
const MAX_BIGINT_DIGITS = 100

// biome-ignore lint/suspicious/noConstEnum: a module variable would cost a load for each byte.
const enum Byte {
  Quote = 0x22,
  Plus = 0x2b,
  Minus = 0x2d,
  Point = 0x2e,
  Zero = 0x30,
  Nine = 0x39,
  Backslash = 0x5c,
  LowerE = 0x65,
  OpenBrace = 0x7b,
  CloseBrace = 0x7d,
  /** Setting this bit turns a square bracket into a brace, and `E` into `e`. */
  Fold = 0x20,
}

/** A number that a double would change. It is stored with these digits. */
class ExactNumber extends RawJson {
  override toString(): string {
    return this.text
  }

  override valueOf(): number {
    return Number(this.text)
  }
}

interface Cut {
  start: number
  end: number
  value: unknown
}

const significant = (digits: string) => digits.replace('.', '').replace(/^0+|0+$/g, '')

/** Gives nothing if `JSON.parse` would keep the number's value, or would refuse the text. */
function exactValueOf(text: string): bigint | ExactNumber | undefined {
  const [, whole, fraction, exponent] = NUMBER.exec(text) ?? []
  if (whole === undefined) return undefined
  if (fraction === undefined && exponent === undefined) {
    if (Number.isSafeInteger(Number(text))) return undefined
    return whole.length <= MAX_BIGINT_DIGITS ? BigInt(text) : new ExactNumber(text)
  }
  if (text.length > MAX_DOUBLE_LENGTH) return new ExactNumber(text)
  // With the same significant digits, the nearest double cannot be another power of ten.
  const printed = Math.abs(Number(text)).toExponential().replace(/e.*/, '')
  return significant(whole + (fraction ?? '')) === significant(printed) ? undefined : new ExactNumber(text)
}

function findCuts(bytes: Buffer, eventDepth: number): Cut[] {
  const cuts: Cut[] = []
  const { length } = bytes
  let depth = 0
  let events = 0
  let longNumbers = 0
  let eventStart = 0
  let isTooDeep = false
  for (let at = 0; at < length; ) {
    const start = at
    const byte = bytes[at++] as number
    if (byte === Byte.Quote) {
      while (at < length) {
        const next = bytes[at++]
        if (next === Byte.Quote) break
        if (next === Byte.Backslash) at++
      }
    } else if ((byte | Byte.Fold) === Byte.OpenBrace) {
      depth++
      if (depth < eventDepth) events = 0
      else if (depth === eventDepth) {
        if (++events > MAX_EVENTS) throw TOO_MANY
        eventStart = start
      } else if (depth === eventDepth + MAX_EVENT_DEPTH) isTooDeep = true
    } else if ((byte | Byte.Fold) === Byte.CloseBrace) {
      if (depth-- !== eventDepth || !isTooDeep) continue
      while ((cuts.at(-1)?.start ?? -1) > eventStart) cuts.pop()
      cuts.push({ start: eventStart, end: at, value: TOO_DEEP })
      isTooDeep = false
    } else if (byte === Byte.Minus || (byte >= Byte.Zero && byte <= Byte.Nine)) {
      let exponentStart = 0
      for (; at < length; at++) {
        const next = bytes[at] as number
        if ((next | Byte.Fold) === Byte.LowerE || next === Byte.Minus || next === Byte.Plus) exponentStart = at + 1
        else if ((next < Byte.Zero || next > Byte.Nine) && next !== Byte.Point) break
      }
      if (at - start <= SAFE_DIGITS && (exponentStart === 0 || at - exponentStart <= SAFE_EXPONENT_DIGITS)) continue
      if (++longNumbers > MAX_LONG_NUMBERS) throw TOO_MANY_NUMBERS
      const value = exactValueOf(bytes.toString('latin1', start, at))
      if (value !== undefined) cuts.push({ start, end: at, value })
    }
  }
  // The parser would find this out too, but only after it had followed every bracket.
  if (depth !== 0) throw new SyntaxError('The brackets do not match.')
  return cuts
}

/** Half of a surrogate pair is stored as U+FFFD. Two keys could then become one, for which Snowflake drops the row. */
function mendSurrogates(text: string): string {
  if (!text.includes('\\u')) return text
  return text.replace(SURROGATE_ESCAPE, (whole, half) => (half ? '\\ufffd' : whole))
}

function restore(value: unknown, cuts: Cut[]): unknown {
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) value[index] = restore(value[index], cuts)
    return value
  }
  const fields = value as Record<string, unknown>
  if (MARK in fields) return cuts[fields[MARK] as number]?.value
  for (const key of Object.keys(fields)) fields[key] = restore(fields[key], cuts)
  return fields
}

/**
 * `eventDepth` is the level at which the body has its events, counted from 1. Whatever is at that level and nested too
 * deeply becomes `TOO_DEEP`, and `tooDeep` counts those. It throws a `Refusal`, or a `SyntaxError` that may quote the body.
 */
export function parseJson(bytes: Buffer, eventDepth: number): { value: unknown; tooDeep: number } {
  const cuts = findCuts(bytes, eventDepth)
  let text = ''
  let at = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0
  for (const [index, { start, end }] of cuts.entries()) {
    // An object is valid wherever a number is, and nowhere else.
    text += `${bytes.toString('utf8', at, start)}{"${MARK}":${index}}`
    at = end
  }
  const value: unknown = JSON.parse(mendSurrogates(text + bytes.toString('utf8', at)))
  if (cuts.length === 0) return { value, tooDeep: 0 }
  return { value: restore(value, cuts), tooDeep: cuts.filter((cut) => cut.value === TOO_DEEP).length }
}

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber)

export const isNumber = (value: unknown): boolean =>
  typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber

/** It is a few bytes too large for each number that a double cannot hold. */
export const sizeAsJson = (value: unknown): number =>
  Buffer.byteLength(JSON.stringify(value, (_key, item) => (typeof item === 'bigint' ? String(item) : item)))

/** A plain assignment to `__proto__` would set no field. */
export function setField(object: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== '__proto__') object[key] = value
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true })
}

/** Unlike `structuredClone`, it keeps the exact numbers. */
export function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf)
  if (!isObject(value)) return value
  const copy = {}
  for (const key in value) setField(copy, key, copyOf(value[key]))
  return copy
}
