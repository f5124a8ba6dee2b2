import { isUtf8 } from 'node:buffer'
import { types } from 'node:util'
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

const { isRawJSON } = JSON as { isRawJSON?: (value: object) => value is { rawJSON: string } }

/**
 * Reduces anything but a plain object or array to a primitive, an array, `RawJson`, or an object to be written by
 * its own keys. Brand checks, unlike `instanceof`, also know values from another realm.
 */
export function simplify(value: object, key: string | number, format: FormatSource): unknown {
  const { toJSON } = value as { toJSON?: unknown }
  // Buffer's own toJSON would give an array of numbers.
  if (typeof toJSON !== 'function' || ArrayBuffer.isView(value)) return simplifyBuiltin(value, format)
  const result: unknown = toJSON.call(value, String(key))
  if (result === null) checkDate(value)
  return typeof result === 'object' && result !== null ? simplifyBuiltin(result, format) : result
}

function simplifyBuiltin(value: object, format: FormatSource): unknown {
  if (value instanceof Error) return errorFields(value)
  if (Object.prototype.toString.call(value) === '[object Object]') {
    return isRawJSON?.(value) ? new RawJson(value.rawJSON) : value
  }
  if (types.isUint8Array(value) || types.isDataView(value)) {
    return binaryText(Buffer.from(value.buffer, value.byteOffset, value.byteLength), format)
  }
  if (types.isAnyArrayBuffer(value)) return binaryText(Buffer.from(value), format)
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

function errorFields(error: Error): object {
  const fields: Record<string, unknown> = { name: error.name, message: error.message, stack: error.stack }
  // The language makes these two own fields, but hides them from enumeration.
  for (const hidden of ['cause', 'errors'])
    if (Object.hasOwn(error, hidden)) fields[hidden] = Reflect.get(error, hidden)
  return { ...fields, ...error }
}
