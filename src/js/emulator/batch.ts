import { type ObjectName, printObjectName } from './identifiers'
import type { EncodedBody } from './payload'
import { RowError } from './tables/column-type'
import type { Layout } from './tables/layout'
import type { StoredRows } from './tables/stored-rows'
import type { Evolution, Rejection, Table } from './tables/table'
import type { EmulatorOptions } from './types'

/** Whether a file with this many bad rows, out of this many, loads none. */
export type SkipRule = (errorCount: number, rowCount: number) => boolean

/** Where a pipe's rows go. */
export interface Destination {
  pipeName: ObjectName
  tableName: ObjectName
  /** Absent for a table that exists only because it was used. */
  table: Table | undefined
  /** The catalog's object that the pipe is dropped with: its own, or a default pipe's table. Absent if there is none. */
  owner: object | undefined
  /** What a pipe from `CREATE PIPE` reads. Any other pipe takes both. */
  source?: 'stage' | 'streaming'
  /** Whether a row's keys name columns. They do not if the pipe transforms its rows. */
  matchesByName: boolean
  /** Absent for a pipe that no statement created, which loads the good rows of any file. */
  skipsFile?: SkipRule
}

/** Whether the pipe has been dropped since it had this owner, even if another now has its name. */
export const wasDropped = (earlierOwner: object | undefined, { owner }: Destination) =>
  earlierOwner !== undefined && earlierOwner !== owner

/** The rows of one append or file. They are validated on arrival, and are not visible until they commit. */
export interface Batch {
  destination: Destination
  rows: StoredRows
  /** Rejected rows included. */
  rowCount: number
  rejections: Rejection[]
  evolution: Evolution
}

/** Sorts rows into those that a table takes and those that it rejects. */
export class BatchBuilder {
  readonly #destination: Destination
  readonly #rejectRow: EmulatorOptions['rejectRow']
  readonly #isCsv: boolean
  readonly #tableName: string
  readonly #layout: Layout | undefined
  readonly #kept: string[] = []
  readonly #rejections: Rejection[] = []
  readonly #evolution: Evolution = { newKeys: new Set(), nullableNames: new Set() }

  constructor(destination: Destination, rejectRow: EmulatorOptions['rejectRow'], isCsv = false) {
    this.#destination = destination
    this.#rejectRow = rejectRow
    this.#isCsv = isCsv
    this.#tableName = printObjectName(destination.tableName)
    this.#layout = destination.matchesByName ? destination.table?.layout : undefined
  }

  /** If false, every row is taken, and none need be added. */
  get validatesRows(): boolean {
    return Boolean(this.#layout ?? this.#rejectRow)
  }

  /** Takes the text of one JSON object. Gives the reason if the row is rejected. */
  add(json: string): string | undefined {
    const reason = this.#rejectRow?.(JSON.parse(json), this.#tableName)
    const error = typeof reason === 'string' ? new RowError('cast', reason) : this.#validate(json)
    if (error) this.#rejections.push({ ...error, json })
    else this.#kept.push(json)
    return error?.reason
  }

  /** Forgets the rows that were taken, and the columns that they would add. The rejections stay. */
  discardRows(): void {
    this.#kept.length = 0
    this.#evolution.newKeys.clear()
    this.#evolution.nullableNames.clear()
  }

  /** `sent` is the body that held the rows, which is the smallest way to keep them. */
  build(rowCount: number, sent?: EncodedBody): Batch {
    const rejections = this.#rejections
    const body =
      sent && rejections.length === 0 ? sent : { bytes: Buffer.from(this.#kept.join('\n')), encoding: 'identity' }
    const rows = { body, layout: this.#layout, isCsv: this.#isCsv }
    return { destination: this.#destination, rows, rowCount, rejections, evolution: this.#evolution }
  }

  #validate(json: string): RowError | undefined {
    if (!this.#layout) return undefined
    try {
      const { fields, unfilled } = this.#layout.store(json, this.#isCsv)
      for (const { key, column } of fields) if (!column) this.#evolution.newKeys.add(key)
      for (const { name } of unfilled) this.#evolution.nullableNames.add(name)
      return undefined
    } catch (error) {
      if (error instanceof RowError) return error
      throw error
    }
  }
}
