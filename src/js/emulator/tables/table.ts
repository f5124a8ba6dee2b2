import { countRows } from '../ndjson'
import { decode } from '../payload'
import type { RowError, Stored } from './column-type'
import { type Column, Layout } from './layout'
import { EVOLVED } from './nested-types'
import { fieldsOf, type StoredRows } from './stored-rows'

/** A row that a table did not take. */
export interface Rejection extends RowError {
  json: string
}

/** How rows reached the table. */
export interface Origin {
  service: 'snowpipe_streaming' | 'snowpipe'
  /** For the error table's `details`. */
  details: Record<string, string | null>
}

export interface LoggedError {
  rejection: Rejection
  origin: Origin
  atMs: number
}

/** What schema evolution must change for some rows to fit. */
export interface Evolution {
  newKeys: Set<string>
  nullableNames: Set<string>
}

/** A table that was declared, or created by a statement. */
export class Table {
  /** Absent if the columns are not known, and then every row fits. */
  layout: Layout | undefined
  stored: StoredRows[] = []
  /** The error table, which exists only while error logging is on. */
  errors: LoggedError[] | undefined
  #evolves = false

  get evolves(): boolean {
    return this.#evolves
  }

  get rowCount(): number {
    return this.stored.reduce((count, { body }) => count + countRows(decode(body)), 0)
  }

  /** The cells of each stored row, for these of its columns. A row from before a column has that column's default. */
  cellsOf(columns: readonly Column[]): Stored['cell'][][] {
    return this.stored.flatMap((rows) => {
      const isAddedSince = (name: string) => rows.layout?.idOf(name) !== this.layout?.idOf(name)
      const fillers = columns.map(({ name, type, byDefault }) =>
        isAddedSince(name) && byDefault?.json !== undefined ? type.store(byDefault.json).cell : null,
      )
      return (fieldsOf(rows) ?? []).map((fields) => {
        const current = fields.filter(({ column }) => !column || !isAddedSince(column.name))
        const cells = new Map(current.map(({ key, column, cell }) => [column?.name ?? key.toUpperCase(), cell]))
        return columns.map(({ name }, at) => cells.get(name) ?? fillers[at] ?? null)
      })
    })
  }

  setColumns(columns: readonly Column[] | undefined): void {
    this.layout = columns && new Layout(columns, this.#evolves, this.layout)
  }

  setSchemaEvolution(isOn: boolean): void {
    this.#evolves = isOn
    this.setColumns(this.layout?.columns)
  }

  setErrorLogging(isOn: boolean): void {
    this.errors = isOn ? (this.errors ?? []) : undefined
  }

  evolve({ newKeys, nullableNames }: Evolution): void {
    const { layout } = this
    if (!layout || newKeys.size + nullableNames.size === 0) return
    const newNames = new Set([...newKeys].filter((key) => !layout.find(key)).map((key) => key.toUpperCase()))
    this.setColumns([
      ...layout.columns.map((column) => (nullableNames.has(column.name) ? { ...column, isNotNull: false } : column)),
      ...[...newNames].map((name) => ({ name, type: EVOLVED })),
    ])
  }

  clearErrors(): void {
    this.errors &&= []
  }
}
