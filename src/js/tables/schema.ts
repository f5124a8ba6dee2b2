import { BadValue } from '../encode/bad-value'
import type { Schema } from '../encode/row-check'
import { failure, kindOf } from '../errors'
import { DeclaredColumn } from './column'
import { BadType, type ColumnDeclaration, readColumnType, TYPE_NAMES } from './column-type'
import { nearest } from './nearest'

const MAX_NAME_LENGTH = 255
/** Rows mostly use one spelling, and one that does not must not fill the memory. */
const SPELLINGS_PER_COLUMN = 4
const REMEMBERED_WRONG_KEYS = 64

const folded = (key: string) => key.toLowerCase()

/** A name in double quotes keeps its case in SQL. Rows spell it without them. */
export const keyOf = (name: string) => (/^".*"$/s.test(name) ? name.slice(1, -1).replaceAll('""', '"') : name)

/** A definition, ready to check rows. */
export class TableSchema implements Schema {
  readonly columns: DeclaredColumn[] = []
  readonly requiredCount: number
  readonly #byFoldedKey = new Map<string, DeclaredColumn>()
  readonly #bySpelling = new Map<string, DeclaredColumn>()
  readonly #nearestByKey = new Map<string, string>()

  /** Throws a `ConfigError` that names the column at fault. */
  constructor(
    private readonly table: string,
    private readonly entries: [name: string, type: unknown][],
    readonly keepsUnknownKeys: boolean,
  ) {
    for (const [name, type] of entries) {
      const key = keyOf(name)
      const twin = this.#byFoldedKey.get(folded(key))
      if (twin) throw this.#badColumn(name, `differs from ${twin.name} only in case, so no key could tell them apart`)
      if (key === '' || [...key].length > MAX_NAME_LENGTH) {
        throw this.#badColumn(name, `needs a name of 1 to ${MAX_NAME_LENGTH} characters`)
      }
      const column = new DeclaredColumn(key, this.columns.length, this.#readType(name, type))
      this.columns.push(column)
      this.#byFoldedKey.set(folded(key), column)
    }
    this.requiredCount = this.columns.filter((column) => column.isRequired).length
  }

  #readType(name: string, type: unknown): ColumnDeclaration {
    if (typeof type !== 'string') throw this.#badColumn(name, `needs its type as text, not ${kindOf(type)}`)
    try {
      return readColumnType(type)
    } catch (thrown) {
      if (!(thrown instanceof BadType)) throw thrown
      const advice =
        thrown.unknownName === undefined ? '' : `. The nearest is ${nearest(thrown.unknownName, TYPE_NAMES)}`
      throw this.#badColumn(name, `is declared as ${JSON.stringify(type)}, which ${thrown.problem}${advice}`)
    }
  }

  #badColumn(name: string, problem: string): Error {
    const message = `The column ${JSON.stringify(name)} of ${this.table} ${problem}.`
    return failure('ConfigError', message, { column: keyOf(name) })
  }

  find(key: string): DeclaredColumn | undefined {
    let column = this.#bySpelling.get(key)
    if (column !== undefined) return column
    column = this.#byFoldedKey.get(folded(key))
    if (column && this.#bySpelling.size < SPELLINGS_PER_COLUMN * this.columns.length) this.#bySpelling.set(key, column)
    return column
  }

  unknownKey(key: string, namesNearest: boolean): BadValue {
    return new BadValue(
      `has no column in ${this.table}${namesNearest ? `. The nearest is ${this.#nearestTo(key)}` : ''}`,
    )
  }

  /** A source with a wrong key usually has it in every row. */
  #nearestTo(key: string): string {
    let name = this.#nearestByKey.get(key)
    if (name === undefined) {
      name = nearest(
        key,
        this.columns.map((column) => column.name),
      )
      if (this.#nearestByKey.size === REMEMBERED_WRONG_KEYS) this.#nearestByKey.clear()
      if (key.length <= MAX_NAME_LENGTH) this.#nearestByKey.set(key, name)
    }
    return name
  }

  /** Gives the column's name as it was declared. */
  columnOfOption(option: 'key' | 'time', name: unknown): string {
    if (typeof name !== 'string') throw failure('ConfigError', `${option} must name one column, not ${kindOf(name)}.`)
    const column = this.find(keyOf(name))
    if (column === undefined) {
      const advice = `The nearest is ${this.#nearestTo(name)}.`
      throw failure(
        'ConfigError',
        `${option} is ${JSON.stringify(name)}, which is no column of ${this.table}. ${advice}`,
      )
    }
    if (option === 'time' && !column.holdsDays) {
      throw failure('ConfigError', `time must name a date or a timestamp, and ${column.name} is ${column.label}.`)
    }
    return this.entries[column.index]?.[0] as string
  }

  differsFrom(other: TableSchema): boolean {
    const content = ({ entries, keepsUnknownKeys }: TableSchema) => JSON.stringify([entries, keepsUnknownKeys])
    return content(this) !== content(other)
  }
}
