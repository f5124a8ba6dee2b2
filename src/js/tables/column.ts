import { BadValue } from '../encode/bad-value'
import type { Column } from '../encode/row-check'
import { hasToJson, isBytes, isPlain, RawJson, simplifyValue } from '../encode/special'
import type { ColumnDeclaration, ColumnType, Kind } from './column-type'
import { Misfit, wrongKind } from './misfit'
import { toFloat, toNumber } from './numbers'
import { toArray, toBinary, toBoolean, toObject, toText, toVector } from './other-values'
import { toDate, toLocalTimestamp, toTime, toZonedTimestamp, USUAL_FORMS } from './times'

/** Each is given a value that is not null, and throws a `Misfit`. */
const CONVERSIONS: Record<Kind, (value: unknown, type: ColumnType) => unknown> = {
  number: toNumber,
  float: toFloat,
  text: toText,
  binary: toBinary,
  boolean: toBoolean,
  date: toDate,
  time: toTime,
  localTimestamp: toLocalTimestamp,
  zonedTimestamp: toZonedTimestamp,
  object: toObject,
  array: toArray,
  vector: toVector,
  variant: (value) => value,
  unchecked: (value) => value,
}

/** Between these sizes, JSON writes a number with no exponent and every digit is exact. */
const [LEAST_PLAIN_NUMBER, MOST_PLAIN_NUMBER] = [1e-6, 1e15]

export class DeclaredColumn implements Column {
  readonly isRequired: boolean
  readonly label: string
  private readonly conversion: (value: unknown, type: ColumnType) => unknown

  // These describe the values that go out as they are. All kinds of column share one class, so `takes` is inlined.
  private readonly longestText: number
  private readonly usualForm: RegExp | undefined
  private readonly leastNumber: number
  private readonly numberLimit: number
  private readonly takesFractions: boolean
  private readonly takesObjects: boolean

  constructor(
    readonly name: string,
    readonly index: number,
    private readonly type: ColumnDeclaration,
  ) {
    const { kind, size, scale, isNotNull } = type
    this.isRequired = isNotNull && !type.hasDefault
    this.label = type.typeText + (isNotNull ? ' NOT NULL' : '')
    this.conversion = CONVERSIONS[kind]
    this.longestText = kind === 'text' ? size : -1
    this.usualForm = USUAL_FORMS[kind]
    this.leastNumber = kind === 'number' ? LEAST_PLAIN_NUMBER : 0
    // A number just below the column's limit may round up to it.
    const exactLimit = Math.min(10 ** (size - scale) - 1, MOST_PLAIN_NUMBER)
    this.numberLimit = kind === 'number' ? exactLimit : kind === 'float' ? Infinity : 0
    this.takesFractions = kind === 'float' || scale > 0
    this.takesObjects = kind === 'variant' || kind === 'object'
  }

  get holdsDays(): boolean {
    return this.type.kind === 'date' || this.type.kind.endsWith('Timestamp')
  }

  takes(value: unknown): boolean {
    if (typeof value === 'string') return value.length <= this.longestText || this.usualForm?.test(value) === true
    if (typeof value !== 'number') return this.takesObjects && isPlain(value)
    const size = Math.abs(value)
    if (!(size < this.numberLimit)) return false
    return this.takesFractions ? size >= this.leastNumber || size === 0 : Number.isInteger(value)
  }

  convert(given: unknown): unknown {
    const value = reduce(given, this.name)
    try {
      if (typeof value === 'function' || typeof value === 'symbol') throw wrongKind('data', value)
      if (value != null) return value !== given && this.takes(value) ? value : this.conversion(value, this.type)
      if (this.type.isNotNull) throw new Misfit('It is null')
      // In a VARIANT, null would be stored as a JSON null, for which IS NULL is false.
      return this.type.kind === 'variant' ? undefined : null
    } catch (thrown) {
      throw thrown instanceof Misfit ? new BadValue(`does not fit ${this.label}. ${thrown.reason}`) : thrown
    }
  }
}

/** Gives a primitive, bytes, an array, an object, or the JSON text of a number, an array or an object. */
function reduce(given: unknown, key: string): unknown {
  if (typeof given !== 'object' || given === null || isPlain(given)) return given
  if (Array.isArray(given) && !hasToJson(given)) return given
  const value = given instanceof RawJson || isBytes(given) ? given : simplifyValue(given, key, () => 'BASE64')
  return value instanceof RawJson && /^["tfn]/.test(value.text) ? JSON.parse(value.text) : value
}
