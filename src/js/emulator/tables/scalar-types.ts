import { type ColumnType, cannotCast, quoted, RowError, stringFor } from './column-type'
import { numberOrDigits, parseDecimal, printUnits, toUnits } from './decimal'
import { compact, isNumber, isString, textOf, unquote } from './json-text'

const TRUE_WORDS = ['true', 't', 'yes', 'y', 'on', '1']
const FALSE_WORDS = ['false', 'f', 'no', 'n', 'off', '0']
const FLOAT_WORD = /^([+-]?)(?:(nan)|inf|infinity)$/i

function numericText(json: string, target: string): string {
  if (isString(json) || isNumber(json)) return textOf(json).trim()
  throw cannotCast(json, target)
}

const notNumeric = (json: string) => new RowError('number', `Numeric value ${quoted(json)} is not recognized`)

export const numberType = (precision: number, scale: number): ColumnType => ({
  name: `NUMBER(${precision},${scale})`,
  family: 'number',
  store(json) {
    const decimal = parseDecimal(numericText(json, 'FIXED'))
    if (!decimal) throw notNumeric(json)
    const units = toUnits(decimal, precision, scale)
    if (units === undefined) throw new RowError('range', `Numeric value ${quoted(json)} is out of range`)
    const cell = printUnits(units, scale)
    return { value: numberOrDigits(scale > 0 ? cell.replace(/\.?0*$/, '') : cell), cell }
  },
})

function readFloat(json: string): number {
  const text = numericText(json, 'REAL')
  if (isNumber(json) || parseDecimal(text)) return Number(text)
  const [word, sign, nan] = FLOAT_WORD.exec(text) ?? []
  if (!word) throw notNumeric(json)
  return nan ? Number.NaN : Number(`${sign}Infinity`)
}

export const FLOAT: ColumnType = {
  name: 'FLOAT',
  family: 'other',
  store(json) {
    const value = readFloat(json)
    return { value, cell: String(value).replace('Infinity', 'inf') }
  },
}

export const textType = (length: number): ColumnType => ({
  name: `VARCHAR(${length})`,
  family: 'text',
  store(json) {
    const text = isString(json) ? unquote(json) : compact(json)
    if (text.length > length && [...text].length > length) {
      throw new RowError('length', `String ${quoted(json)} is too long and would be truncated`)
    }
    return { value: text, cell: text }
  },
})

function isBase64(text: string): boolean {
  const unpadded = text.length % 4 === 0 ? text.replace(/==?$/, '') : text
  return unpadded.length % 4 !== 1 && !/[^A-Za-z0-9+/]/.test(unpadded)
}

export const binaryType = (length: number): ColumnType => ({
  name: `BINARY(${length})`,
  family: 'other',
  store(json) {
    const text = stringFor(json, 'BINARY')
    if (!isBase64(text)) {
      throw new RowError('binary', `The following string is not a legal base64-encoded value: ${quoted(json)}`)
    }
    const bytes = Buffer.from(text, 'base64')
    if (bytes.length > length) {
      throw new RowError('length', `Binary value ${quoted(json)} is too long and would be truncated`)
    }
    return { value: bytes, cell: bytes.toString('hex').toUpperCase() }
  },
})

export const BOOLEAN: ColumnType = {
  name: 'BOOLEAN',
  family: 'other',
  store(json) {
    if (!isString(json) && json !== 'true' && json !== 'false') throw cannotCast(json, 'BOOLEAN')
    const word = textOf(json).trim().toLowerCase()
    const value = TRUE_WORDS.includes(word)
    if (value || FALSE_WORDS.includes(word)) return { value, cell: String(value) }
    throw new RowError('boolean', `Boolean value ${quoted(json)} is not recognized`)
  },
}
