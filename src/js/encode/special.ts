import { isUtf8 } from 'node:buffer'
import { types } from 'node:util'
import { kindOf } from '../errors'
import { BadValue } from './bad-value'
import { checkSize, LONG_ARRAY, measureLongArray } from './size'

/** How `Buffer` and `Uint8Array` values are written. */
export type BinaryInputFormat = 'BASE64' | 'HEX' | 'UTF-8'

/** It gives nothing while a custom pipe's format is not known. */
export type FormatSource = () => BinaryInputFormat | undefined

/** JSON text that goes out as it is. */
export class RawJson {
  constructor(readonly text: string) {}
}

/** The text of an object that is valid JSON, but may have line ends or repeat a key. */
export class LooseJson extends RawJson {}

/** These keep their entries where JSON cannot see them. The tags also fit the classes of `undici` and `node-fetch`. */
const LISTS_OF_ENTRIES = ['[object Headers]', '[object URLSearchParams]', '[object FormData]']

const { isRawJSON } = JSON as { isRawJSON?: (value: object) => value is { rawJSON: string } }

export function isPlain(value: unknown): boolean {
  return typeof value === 'object' && value !== null && value.constructor === Object && !hasToJson(value)
}

export function hasToJson(value: object): boolean {
  return typeof (value as { toJSON?: unknown }).toJSON === 'function'
}

/** The object whose keys are the columns of a row that is not a plain object. */
export function fieldsOfRow(row: unknown, format: FormatSource): object {
  const fields = typeof row === 'object' && row !== null ? simplify(row, '', format) : row
  if (types.isPromise(row)) throw new BadValue('is a Promise. Await it first')
  if (typeof fields === 'object' && fields !== null && !Array.isArray(fields) && !(fields instanceof RawJson)) {
    return fields
  }
  throw new BadValue(`must be an object with a key per column, not ${kindOf(fields)}`)
}

/** Like `simplify`, and an object that stands for a number or for text becomes that. */
export function simplifyValue(given: object, key: string | number, format: FormatSource): unknown {
  const value = simplify(given, key, format)
  if (typeof value !== 'object' || value === null) return value
  return types.isRegExp(value) ? String(value) : (integerOfLong(value) ?? value)
}

/**
 * The 64-bit integers of long.js, BSON and Neo4j have two 32-bit halves. Other classes have a `low` and a `high` too,
 * so it takes one only if it prints as the number that the halves make.
 */
function integerOfLong(value: object): bigint | undefined {
  if (!Object.hasOwn(value, 'low')) return undefined
  try {
    const integer = integerOfHalves(value)
    return integer !== undefined && String(value) === String(integer) ? integer : undefined
  } catch {
    return undefined
  }
}

export function integerOfHalves({ low, high, unsigned }: { low?: unknown; high?: unknown; unsigned?: unknown }) {
  const isHalf = (half: unknown): half is number =>
    typeof half === 'number' && ((half | 0) === half || half >>> 0 === half)
  if (!isHalf(low) || !isHalf(high)) return undefined
  return (BigInt(unsigned ? high >>> 0 : high | 0) << 32n) + BigInt(low >>> 0)
}

export function isBytes(value: unknown): value is Uint8Array | DataView | ArrayBufferLike {
  return types.isUint8Array(value) || types.isDataView(value) || types.isAnyArrayBuffer(value)
}

/**
 * Reduces anything but a plain object or array to a primitive, an array, `RawJson`, or an object to be written by
 * its own keys. Brand checks, unlike `instanceof`, also know values from another realm.
 */
function simplify(value: object, key: string | number, format: FormatSource): unknown {
  const { toJSON } = value as { toJSON?: unknown }
  // Buffer's own toJSON would give an array of numbers.
  if (typeof toJSON !== 'function' || ArrayBuffer.isView(value)) return simplifyBuiltin(value, format)
  const result: unknown = toJSON.call(value, String(key))
  if (result === null) checkDate(value)
  return typeof result === 'object' && result !== null ? simplifyBuiltin(result, format) : result
}

function simplifyBuiltin(value: object, format: FormatSource): unknown {
  if (value instanceof Error) return errorFields(value)
  const tag = Object.prototype.toString.call(value)
  if (tag === '[object Object]') return isRawJSON?.(value) ? new RawJson(value.rawJSON) : value
  if (isBytes(value)) {
    const bytes = 'buffer' in value ? Buffer.from(value.buffer, value.byteOffset, value.byteLength) : Buffer.from(value)
    return binaryText(bytes, format)
  }
  if (types.isTypedArray(value) && value.length > LONG_ARRAY) measureLongArray(value, 0)
  if (types.isSet(value)) checkSize('0,'.length * value.size)
  if (types.isTypedArray(value) || types.isSet(value)) return Array.from(value as Iterable<unknown>)
  if (types.isMap(value)) return mapFields(value)
  if (types.isNativeError(value)) return errorFields(value)
  if (types.isNumberObject(value)) return Number(value)
  if (types.isStringObject(value)) return String(value)
  if (types.isBooleanObject(value) || types.isBigIntObject(value)) return value.valueOf()
  // A toJSON that returns a Date would otherwise give an empty object.
  if (types.isDate(value)) return checkDate(value).toISOString()
  if (LISTS_OF_ENTRIES.includes(tag) && Symbol.iterator in value)
    return entryFields(value as Iterable<[string, unknown]>)
  return value
}

function checkDate<T extends object>(value: T): T {
  if (types.isDate(value) && Number.isNaN(value.getTime())) throw new BadValue('is an invalid Date. Fix it or use null')
  return value
}

function binaryText(bytes: Buffer, source: FormatSource): string | RawJson {
  checkSize(bytes.length)
  const format = source()
  // `src/pipeline/binary.rs` finds this mark, and converts the value once Snowflake has named the format.
  if (format === undefined) return new RawJson(`"\x01${bytes.toString('base64')}"`)
  if (format !== 'UTF-8') return bytes.toString(format === 'HEX' ? 'hex' : 'base64')
  if (!isUtf8(bytes)) throw new BadValue('holds bytes that are not UTF-8. Set binary_input_format to BASE64 or HEX')
  return bytes.toString()
}

function mapFields(map: ReadonlyMap<unknown, unknown>): object {
  const fields: Record<string, unknown> = Object.create(null)
  for (const [key, value] of map) {
    if (typeof key !== 'string') throw new BadValue('is a Map with a key that is not a string. Convert its keys')
    fields[key] = value
  }
  return fields
}

/** A name that comes several times, as `set-cookie` may, gets an array. */
function entryFields(entries: Iterable<[string, unknown]>): object {
  const fields: Record<string, unknown> = Object.create(null)
  for (const [name, value] of entries) {
    const earlier = fields[name]
    if (Array.isArray(earlier)) earlier.push(value)
    else fields[name] = earlier === undefined ? value : [earlier, value]
  }
  return fields
}

function errorFields(error: Error): object {
  const fields: Record<string, unknown> = { name: error.name, message: error.message, stack: error.stack }
  // The language makes these two own fields, but hides them from enumeration.
  for (const hidden of ['cause', 'errors'])
    if (Object.hasOwn(error, hidden)) fields[hidden] = Reflect.get(error, hidden)
  return { ...fields, ...error }
}
