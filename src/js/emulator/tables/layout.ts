import { isJson } from '../json'
import { type ColumnType, quoted, RowError, type Stored } from './column-type'
import { isString, readObject, unquote } from './json-text'

export interface Column {
  /** As the table stores it. */
  name: string
  type: ColumnType
  collation?: string
  isNotNull?: boolean
  isPrimaryKey?: boolean
  /** `text` is as `DESCRIBE TABLE` prints it. Only a constant has its value in `json`. */
  byDefault?: { text: string; json?: string }
  /** The expression of a virtual column, which takes no value from a row. */
  expression?: string
}

/** A stored value, under the key that its row gave it. It has no column until schema evolution adds one. */
export interface Field extends Stored {
  key: string
  column?: Column
}

export interface StoredRow {
  fields: Field[]
  /** The NOT NULL columns that have no value, which only schema evolution allows. */
  unfilled: Column[]
}

const NULL: Stored = { value: null, cell: null }

function storeValue({ name, type }: Column, json: string, isCsv: boolean): Stored {
  if (json === 'null' && (isCsv || !type.keepsJsonNull)) return NULL
  const holdsJson = isCsv && type.readsCsvAsJson && isString(json) && isJson(unquote(json))
  try {
    return type.store(holdsJson ? unquote(json).trim() : json)
  } catch (error) {
    if (error instanceof RowError) error.column = name
    throw error
  }
}

/** A table's columns at one moment. It never changes, so a stored row can be read again as it was converted. */
export class Layout {
  readonly columns: readonly Column[]
  readonly evolves: boolean
  readonly #byName: Map<string, Column>
  /** A column keeps its id from one layout to the next, so one that is dropped and added again gets another. */
  readonly #ids: Map<string, symbol>

  constructor(columns: readonly Column[], evolves: boolean, previous: Layout | undefined) {
    this.columns = columns
    this.evolves = evolves
    this.#ids = new Map(columns.map(({ name }) => [name, previous?.idOf(name) ?? Symbol(name)]))
    const folded = columns.map((column) => [column.name.toUpperCase(), column] as const).reverse()
    this.#byName = new Map([...folded, ...columns.map((column) => [column.name, column] as const)])
  }

  idOf(name: string): symbol | undefined {
    return this.#ids.get(name)
  }

  /** The column with exactly this name, or else one that differs only in case. */
  find(key: string): Column | undefined {
    return this.#byName.get(key) ?? this.#byName.get(key.toUpperCase())
  }

  /** Takes the text of one JSON object. Throws a `RowError`. */
  store(json: string, isCsv: boolean): StoredRow {
    const { members, repeatedKey } = readObject(json)
    if (repeatedKey !== undefined) {
      throw new RowError(
        'json',
        `Error parsing JSON: duplicate object attribute ${quoted(JSON.stringify(repeatedKey))}`,
      )
    }
    const fields = new Map<Column | string, Field>()
    for (const [key, value] of members) {
      const column = this.find(key)
      if (!column && this.evolves) fields.set(key, { key, value: JSON.parse(value), cell: value })
      if (column && !column.expression) fields.set(column, { key, column, ...storeValue(column, value, isCsv) })
    }
    const unfilled = this.columns.filter((column) => !this.#fill(column, fields) && column.isNotNull)
    if (unfilled[0] && !this.evolves) {
      throw Object.assign(new RowError('null', 'NULL result in a non-nullable column'), { column: unfilled[0].name })
    }
    return { fields: [...fields.values()], unfilled }
  }

  /** Gives an absent column its default, and says whether the column has a value. */
  #fill(column: Column, fields: Map<Column | string, Field>): boolean {
    const given = fields.get(column)
    if (given) return given.cell !== null
    const constant = column.byDefault?.json
    if (constant !== undefined) fields.set(column, { key: column.name, column, ...storeValue(column, constant, false) })
    return column.byDefault !== undefined
  }
}
