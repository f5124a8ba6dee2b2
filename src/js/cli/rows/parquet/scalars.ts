// Chooses the Snowflake type and the JSON form of a column that has no children.
import type { SchemaElement } from 'hyparquet'
import { damaged } from './errors'
import { decimalText, floatText, halfText, signedInteger, writeDouble, writeInteger } from './numbers'
import type { Output } from './output'
import { base64Text, bufferText, intervalText, jsonText, writeString, writeUuid } from './text'
import { dateText, int96Format, timeFormat, timestampFormat } from './times'

export type BytesFormat = (bytes: Buffer, start: number, end: number, output: Output) => void
type BytesText = (bytes: Buffer, start: number, end: number) => string

/** Exactly one of the formats fits the physical type. */
export type Scalar = { type: string } & (
  | { fromBytes: BytesFormat }
  // The physical type settles whether this gets a number, a bigint or a boolean.
  | { fromValue: (value: never, output: Output) => void }
)

export interface ScalarOptions {
  wantsBytes(): boolean
  isFromDuckDb: boolean
}

const INTEGER = 'NUMBER(38, 0)'
const MAX_PRECISION = 38
const MAX_SCALE = 37
/** Far above any writer's limit, so that only a damaged footer reaches it. */
const MAX_DIGITS = 10_000
const UNIT_DIGITS = { MILLIS: 3, MICROS: 6, NANOS: 9 }

const ofValue = <Value>(type: string, text: (value: Value) => string): Scalar => ({
  type,
  fromValue: (value: Value, output) => output.text(text(value)),
})

const ofBytes = (type: string, text: BytesText): Scalar => ({
  type,
  fromBytes: (bytes, start, end, output) => output.text(text(bytes, start, end)),
})

const misfit = ({ name }: SchemaElement) => damaged(`column ${JSON.stringify(name)} has a type that cannot exist`)

function decimal(element: SchemaElement): Scalar {
  const { precision = 0, scale = 0 } = element.logical_type?.type === 'DECIMAL' ? element.logical_type : element
  if (!(scale >= 0 && scale <= precision && precision > 0 && precision <= MAX_DIGITS)) throw misfit(element)
  const fits = precision <= MAX_PRECISION && scale <= MAX_SCALE
  const type = fits ? `NUMBER(${precision}, ${scale})` : 'STRING'
  const format = (value: number | bigint) => (fits ? decimalText(value, scale) : `"${decimalText(value, scale)}"`)
  if (element.type === 'INT32' || element.type === 'INT64') return ofValue(type, format)
  if (!element.type?.endsWith('BYTE_ARRAY')) throw misfit(element)
  return ofBytes(type, (bytes, start, end) => format(signedInteger(bytes, start, end)))
}

function integer(element: SchemaElement, annotation: string, { isFromDuckDb }: ScalarOptions): Scalar {
  const logical = element.logical_type
  const isWide = element.type === 'INT64'
  const digits = logical && 'unit' in logical ? UNIT_DIGITS[logical.unit] : annotation.endsWith('MILLIS') ? 3 : 6
  if (annotation.startsWith('TIMESTAMP')) {
    if (!isWide) throw misfit(element)
    // The older annotations always mean UTC.
    const isUtc = logical?.type !== 'TIMESTAMP' || logical.isAdjustedToUTC
    // In nanoseconds the largest integer is a day in 2262, which other writers mean as such.
    const fromValue = timestampFormat(digits, isUtc, digits < 9 || isFromDuckDb)
    return { type: isUtc ? 'TIMESTAMP_TZ' : 'TIMESTAMP_NTZ', fromValue }
  }
  if (annotation.startsWith('TIME')) return { type: 'TIME', fromValue: timeFormat(digits) }
  if (annotation === 'DATE') {
    if (isWide) throw misfit(element)
    return ofValue('DATE', dateText)
  }
  const isUnsigned = logical?.type === 'INTEGER' ? !logical.isSigned : annotation.startsWith('UINT')
  if (!isUnsigned) return { type: INTEGER, fromValue: writeInteger }
  if (isWide)
    return { type: INTEGER, fromValue: (value: bigint, output) => writeInteger(BigInt.asUintN(64, value), output) }
  return { type: INTEGER, fromValue: (value: number, output) => writeInteger(value >>> 0, output) }
}

function byteArray(element: SchemaElement, annotation: string, { wantsBytes }: ScalarOptions): Scalar {
  const sized = (length: number, scalar: Scalar) => {
    if (element.type !== 'FIXED_LEN_BYTE_ARRAY' || element.type_length !== length) throw misfit(element)
    return scalar
  }
  switch (annotation) {
    case 'STRING':
    case 'UTF8':
    case 'ENUM':
      return { type: 'STRING', fromBytes: writeString }
    case 'JSON':
      return ofBytes('VARIANT', jsonText)
    case 'UUID':
      return sized(16, { type: 'STRING', fromBytes: writeUuid })
    case 'FLOAT16':
      return sized(2, ofBytes('FLOAT', halfText))
    case 'INTERVAL':
      return sized(12, ofBytes('VARIANT', intervalText))
    default:
      return ofBytes('BINARY', wantsBytes() ? bufferText : base64Text)
  }
}

export function scalarOf(element: SchemaElement, options: ScalarOptions): Scalar {
  const { logical_type: logical, converted_type: converted } = element
  // Some writers mark an interval with the logical type of a column of nulls.
  const annotation = converted === 'INTERVAL' ? converted : (logical?.type ?? converted ?? '')
  if (annotation === 'DECIMAL') return decimal(element)
  switch (element.type) {
    case 'BOOLEAN':
      return ofValue('BOOLEAN', String)
    case 'INT32':
    case 'INT64':
      return annotation === 'NULL' ? ofValue('VARIANT', String) : integer(element, annotation, options)
    case 'INT96':
      return { type: 'TIMESTAMP_NTZ', fromBytes: int96Format() }
    case 'FLOAT':
      return ofValue('FLOAT', floatText)
    case 'DOUBLE':
      return { type: 'FLOAT', fromValue: writeDouble }
    case 'BYTE_ARRAY':
    case 'FIXED_LEN_BYTE_ARRAY':
      return byteArray(element, annotation, options)
    default:
      throw misfit(element)
  }
}
