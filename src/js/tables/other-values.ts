// Values for the columns that hold neither numbers nor times.

import { types } from 'node:util'
import { checkSize } from '../encode/size'
import { isBytes, LooseJson, RawJson, simplifyValue } from '../encode/special'
import type { ColumnType } from './column-type'
import { characterCount, jsonLength } from './json-length'
import { isRawNumber, Misfit, wrongKind } from './misfit'

const TRUE_TEXT = /^(?:true|t|yes|y|on|1)$/i
const FALSE_TEXT = /^(?:false|f|no|n|off|0)$/i

const isRaw = (value: unknown, bracket: '{' | '['): value is RawJson =>
  value instanceof RawJson && value.text[0] === bracket

/** Snowflake stores an object or an array as its JSON text. */
export function toText(value: unknown, { size }: ColumnType): unknown {
  const scalar = isBytes(value) ? simplifyValue(value, '', () => 'BASE64') : isRawNumber(value) ? value.text : value
  const sent = typeof scalar === 'object' ? scalar : String(scalar)
  if (size === Infinity) return sent
  const length = typeof sent === 'string' ? characterCount(sent) : jsonLength(sent, size)
  if (length > size) throw new Misfit(`${typeof sent === 'string' ? 'It' : 'As JSON, it'} is too long`)
  return sent
}

export function toBoolean(value: unknown): boolean {
  if (typeof value === 'boolean') return value
  const scalar = isRawNumber(value) ? Number(value.text) : value
  if (typeof scalar === 'object') throw wrongKind('a boolean', value)
  const text = String(scalar).trim()
  if (TRUE_TEXT.test(text) || FALSE_TEXT.test(text)) return TRUE_TEXT.test(text)
  throw new Misfit('It takes a boolean, 0, 1, or text such as true, no and on')
}

/** Snowflake would read any text as base64, and so store hex text as other bytes. */
export function toBinary(value: unknown, { size }: ColumnType): unknown {
  const bytes = isBytes(value) ? value : bytesOfJson(isRaw(value, '{') ? JSON.parse(value.text) : value)
  if (bytes === undefined) throw wrongKind('bytes, such as a Buffer', value)
  if (bytes.byteLength > size) throw new Misfit('It is too long')
  return bytes
}

/** `JSON.stringify` writes a `Buffer` this way, and JSON has no other way to say that a value is bytes. */
function bytesOfJson(value: unknown): Uint8Array | undefined {
  const { type, data } = value as { type?: unknown; data?: unknown }
  if (type !== 'Buffer' || !Array.isArray(data)) return undefined
  checkSize(data.length)
  return data.findIndex((byte) => typeof byte !== 'number' || (byte & 255) !== byte) < 0
    ? Uint8Array.from(data)
    : undefined
}

export function toObject(value: unknown): unknown {
  if (typeof value === 'string') return objectOfText(value)
  const isObject = typeof value === 'object' && !Array.isArray(value) && !isBytes(value)
  if (value instanceof RawJson ? isRaw(value, '{') : isObject) return value
  throw wrongKind('an object or the JSON text of one', value)
}

function objectOfText(text: string): LooseJson {
  checkSize(text.length)
  try {
    JSON.parse(text)
    if (text.trimStart().startsWith('{')) return new LooseJson(text)
  } catch {
    // The parser's message quotes the text.
  }
  throw new Misfit('It is text, and not the JSON of an object')
}

/** Snowflake would wrap anything else in an array, even the text of one. */
export function toArray(value: unknown): unknown[] | RawJson {
  if (Array.isArray(value) || isRaw(value, '[')) return value
  if (!types.isUint8Array(value)) throw wrongKind('an array, a typed array or a Set', value)
  checkSize('0,'.length * value.length)
  return Array.from(value)
}

export function toVector(value: unknown, { size, scale }: ColumnType): number[] {
  const array = toArray(value)
  const items: unknown[] = array instanceof RawJson ? JSON.parse(array.text) : array
  if (items.length !== size) throw new Misfit(`Its length is ${items.length}`)
  const numbers = Array.from(items, (item) =>
    typeof item === 'number' || typeof item === 'bigint' ? Number(item) : NaN,
  )
  const fits = (item: number) => (scale === 0 ? (item | 0) === item : Number.isFinite(Math.fround(item)))
  if (numbers.every(fits)) return numbers
  throw new Misfit(`Each item must be a ${scale === 0 ? '32-bit integer' : 'finite 32-bit float'}`)
}
