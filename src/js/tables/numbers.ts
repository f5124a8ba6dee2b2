// Values for NUMBER and FLOAT columns.

import { integerOfHalves, isBytes, isPlain, RawJson } from '../encode/special'
import type { ColumnType } from './column-type'
import { isRawNumber, Misfit, wrongKind } from './misfit'

const NUMERIC_TEXT = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i
/** Snowflake reads this exactly, as text or as a JSON number. It would read a longer one, or an exponent, as a FLOAT. */
const EXACT_TEXT = /^-?(?=.{1,38}$)\d+(?:\.\d+)?$/
const NOT_FINITE_TEXT = /^(?:(nan)|(?:\+|(-))?inf(?:inity)?)$/i
const WANTED = 'a number, a bigint, numeric text, a Long or a decimal'

function textOf(value: unknown): string {
  if (typeof value === 'string') return value.trim()
  if (typeof value === 'number' || typeof value === 'bigint') return String(value)
  if (isRawNumber(value)) return value.text
  const isObject = typeof value === 'object' && !Array.isArray(value) && !(value instanceof RawJson) && !isBytes(value)
  const text = isObject ? textOfObject(value as Record<string, unknown>) : undefined
  if (text === undefined) throw wrongKind(WANTED, value)
  return text
}

/** Most decimal classes have become text by now, through their `toJSON`. */
function textOfObject(value: Record<string, unknown>): string | undefined {
  // That of BSON's Decimal128 gives this.
  if (typeof value.$numberDecimal === 'string') return value.$numberDecimal
  // A Long loses its class when it is cloned or spread.
  if (typeof value.unsigned === 'boolean') return integerOfHalves(value)?.toString()
  const text = isPlain(value) || typeof value.toString !== 'function' ? '' : String(value)
  return NUMERIC_TEXT.test(text) ? text : undefined
}

export function toNumber(value: unknown, { size, scale }: ColumnType): string | RawJson {
  const text = textOf(value)
  const [, sign, whole, fraction = '', exponent = '0'] = NUMERIC_TEXT.exec(text) ?? []
  if (whole === undefined) throw new Misfit(NOT_FINITE_TEXT.test(text) ? 'It is not finite' : 'It is not a number')

  const first = (whole + fraction).search(/[1-9]/)
  const digits = first < 0 ? '' : (whole + fraction).slice(first)
  const wholeCount = first < 0 ? 0 : whole.length - first + Number(exponent)
  const tooLarge = () => new Misfit(`It needs more than ${size - scale} digits before the point`)
  if (wholeCount > size - scale) throw tooLarge()
  if (scale === 0 && /[1-9]/.test(digits.slice(Math.max(wholeCount, 0)))) throw new Misfit('It has a fraction')

  // Snowflake rounds a half away from zero.
  const keptCount = wholeCount + scale
  const kept = keptCount > 0 ? BigInt(digits.slice(0, keptCount).padEnd(keptCount, '0')) : 0n
  const rounded = String(kept + BigInt((digits[keptCount] ?? '0') >= '5'))
  if (rounded.length > size) throw tooLarge()

  const sent = EXACT_TEXT.test(text) ? text : (sign === '-' ? '-' : '') + withPoint(rounded, scale)
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof RawJson ? new RawJson(sent) : sent
}

function withPoint(scaled: string, scale: number): string {
  const digits = scaled.padStart(scale + 1, '0')
  return scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`.replace(/\.?0*$/, '')
}

/** JSON has no NaN or infinity, and Snowflake takes their names as text. */
export function toFloat(value: unknown): number | string {
  const text = textOf(value)
  const [isNotFinite, isNan, minus = ''] = NOT_FINITE_TEXT.exec(text) ?? []
  if (isNotFinite) return isNan ? 'NaN' : `${minus}Infinity`
  if (!NUMERIC_TEXT.test(text)) throw new Misfit('It is not a number')
  if (!Number.isFinite(Number(text))) throw new Misfit('It is too large')
  return Number(text)
}
