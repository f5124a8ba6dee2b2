import { readColumnType } from '../../core'

const UUID_LENGTH = 36
const RANDOM_ID_DIGITS = 15

/** A JavaScript expression whose value fits a column of this type. That of a key differs from row to row. */
export function exampleOf(type: string, isKey: boolean): string {
  const { kind, size, scale } = readColumnType(type)
  const wholeDigits = kind === 'float' ? Infinity : size - scale
  const randomId = wholeDigits >= RANDOM_ID_DIGITS ? 'randomInt(2 ** 47)' : `randomInt(10 ** ${wholeDigits})`
  switch (kind) {
    case 'text':
      if (isKey) return size >= UUID_LENGTH ? 'randomUUID()' : `randomUUID().slice(0, ${size})`
      return `'${'example'.slice(0, size)}'`
    case 'number':
      return isKey ? randomId : String(Math.min(wholeDigits, 1))
    case 'float':
      return isKey ? randomId : '1.5'
    case 'date':
    case 'localTimestamp':
    case 'zonedTimestamp':
      return 'new Date()'
    case 'time':
      return "'13:45:30'"
    case 'boolean':
      return 'true'
    case 'binary':
      return 'Buffer.of(1)'
    case 'array':
      return '[]'
    case 'vector':
      return `new Array(${size}).fill(0)`
    case 'object':
    case 'variant':
      return '{}'
    default:
      return 'null'
  }
}
