import { failure, kindOf } from '../errors'
import { readName } from '../tuning'
import type { TableDefinition } from './definition'
import { nearest } from './nearest'
import type { Checked, KeyOf, RowOfColumns } from './row-type'
import { TableSchema } from './schema'
import { splitTableName, TABLE_NAME_FORM } from './table-name'
import { validate } from './validate'

/** For `defineTable`. */
interface TableOptions<Column, UnknownKeys> {
  /** The column that holds the event id, by which copies of a row are recognised. Default: none. */
  key?: Column
  /** The date or timestamp column that says when the event happened. Default: none. */
  time?: Column
  /** Default `'refuse'`. With `'keep'`, a key with no column is sent unchecked, for a table with schema evolution. */
  unknownKeys?: UnknownKeys
}

const OPTIONS = ['key', 'time', 'unknownKeys']
const SCHEMAS = new WeakMap<object, TableSchema>()

/**
 * Declares a table's columns, with their types written as in DDL. Give the result to `connection.table`, and each append
 * checks and converts its rows, and throws `InvalidArgument` for one that Snowflake would drop or change.
 *
 * @example
 * const Orders = defineTable('SHOP.PUBLIC.ORDERS', { ORDER_ID: 'VARCHAR NOT NULL', AMOUNT: 'NUMBER(10,2)' })
 * snowflake.table(Orders).appendRow({ ORDER_ID: 'a1', AMOUNT: 9.99 })
 */
export function defineTable<const Columns extends Checked<Columns>, UnknownKeys extends 'refuse' | 'keep' = 'refuse'>(
  name: string,
  columns: Columns,
  options?: TableOptions<NoInfer<keyof Columns | KeyOf<keyof Columns>>, UnknownKeys>,
): TableDefinition<RowOfColumns<Columns, UnknownKeys>>
export function defineTable(name: string, columns: object, options?: TableOptions<unknown, unknown>): TableDefinition {
  if (options != null && kindOf(options) !== 'an object') throw failure('ConfigError', 'options must be an object.')
  const misspelt = Object.keys(options ?? {}).find((option) => !OPTIONS.includes(option))
  if (misspelt !== undefined) {
    const advice = `Did you mean ${nearest(misspelt, OPTIONS)}?`
    throw failure('ConfigError', `defineTable has no option ${JSON.stringify(misspelt)}. ${advice}`)
  }
  const unknownKeys = options?.unknownKeys ?? 'refuse'
  const schema = readSchema({ name, columns, unknownKeys })
  const definition = {
    name,
    columns: Object.freeze({ ...columns }),
    ...(options?.key != null && { key: schema.columnOfOption('key', options.key) }),
    ...(options?.time != null && { time: schema.columnOfOption('time', options.time) }),
    unknownKeys,
  }
  // It is not enumerable, so that the definition can be cloned and sent to a worker.
  const standard = { version: 1, vendor: 'snowfeed', validate: (row: unknown) => validate(schema, row) }
  Object.defineProperty(definition, '~standard', { value: Object.freeze(standard) })
  SCHEMAS.set(definition, schema)
  return Object.freeze(definition) as TableDefinition
}

/** It also reads a copy of a definition. */
export function schemaOf(definition: TableDefinition): TableSchema {
  let schema = SCHEMAS.get(definition)
  if (schema === undefined) {
    if (!('columns' in definition)) throw failure('InvalidArgument', 'table must be a name, or what defineTable gives.')
    schema = readSchema(definition)
    SCHEMAS.set(definition, schema)
  }
  return schema
}

function readSchema({ name, columns, unknownKeys }: Record<'name' | 'columns' | 'unknownKeys', unknown>): TableSchema {
  const table = readName("The table's name", name)
  if (!splitTableName(table).tableName) throw failure('ConfigError', `The table's name must be ${TABLE_NAME_FORM}.`)
  const entries = kindOf(columns) === 'an object' ? Object.entries(columns as object) : []
  if (entries.length === 0) {
    throw failure('ConfigError', `The columns of ${table} must be an object with a type for each, as in { ID: 'INT' }.`)
  }
  if (unknownKeys !== 'refuse' && unknownKeys !== 'keep') {
    throw failure('ConfigError', "unknownKeys must be 'refuse' or 'keep'.")
  }
  return new TableSchema(table, entries, unknownKeys === 'keep')
}
