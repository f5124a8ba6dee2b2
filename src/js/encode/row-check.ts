import { BadValue } from './bad-value'

/** Finding the nearest column takes time, and a request's body may have any number of wrong keys. */
const KEYS_WITH_ADVICE = 3

export interface Column {
  /** As it was declared, which is how it is sent. */
  readonly name: string
  readonly index: number
  /** Whether a row must give it a value. */
  readonly isRequired: boolean
  /** Its type for messages. */
  readonly label: string
  /** A quick test for the usual values, which need no conversion. */
  takes(value: unknown): boolean
  /** Gives what to send, or `undefined` to leave the key out. It throws a `BadValue` if the value does not fit. */
  convert(value: unknown): unknown
}

/** The columns of a declared table. */
export interface Schema {
  readonly columns: readonly Column[]
  readonly requiredCount: number
  readonly keepsUnknownKeys: boolean
  find(key: string): Column | undefined
  unknownKey(key: string, namesNearest: boolean): BadValue
}

/** Checks one row after another. A getter may append in the middle of a row, so each writer has its own. */
export class RowCheck {
  /** The key to send the last value under. */
  name = ''
  private schema!: Schema
  /** Rows mostly have their keys in the declared order. */
  private nextIndex = 0
  private requiredCount = 0
  private unknownCount = 0
  private rowNumber = 0
  /** By column: the last row that had a key for it. */
  private readonly seenIn: number[] = []

  start(schema: Schema): this {
    this.schema = schema
    this.nextIndex = this.requiredCount = this.unknownCount = 0
    this.rowNumber++
    while (this.seenIn.length < schema.columns.length) this.seenIn.push(0)
    return this
  }

  /** Gives what to send for one of the row's keys, or `undefined` to leave it out. */
  member(key: string, value: unknown): unknown {
    if (value === undefined) return undefined
    const { columns } = this.schema
    let column = columns[this.nextIndex < columns.length ? this.nextIndex : 0] as Column
    if (column.name !== key) {
      const found = this.schema.find(key)
      if (found === undefined) return this.unknownMember(key, value)
      column = found
    }
    if (this.seenIn[column.index] === this.rowNumber) {
      throw new BadValue(`is a second key for the column ${column.name}, because case is ignored. Remove one`)
    }
    this.seenIn[column.index] = this.rowNumber
    this.nextIndex = column.index + 1
    if (column.isRequired) this.requiredCount++
    this.name = column.name
    return column.takes(value) ? value : column.convert(value)
  }

  private unknownMember(key: string, value: unknown): unknown {
    // JSON leaves these out, so a row may have methods.
    if (typeof value === 'function' || typeof value === 'symbol') return undefined
    if (!this.schema.keepsUnknownKeys) throw this.schema.unknownKey(key, this.unknownCount++ < KEYS_WITH_ADVICE)
    this.name = key
    return value
  }

  get isComplete(): boolean {
    return this.requiredCount === this.schema.requiredCount
  }

  /** One for each required column that the row has had no key for. */
  missingFrom(row: object): BadValue[] {
    return this.schema.columns
      .filter(({ isRequired, index }) => isRequired && this.seenIn[index] !== this.rowNumber)
      .map(({ name, label }) => BadValue.within(new BadValue(`is missing, and its column is ${label}`), row, name))
  }
}
