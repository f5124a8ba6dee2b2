import type { Batch } from './batch'
import { RealDate } from './clock'
import { nameMatcher } from './identifiers'
import { numberOrDigits } from './tables/decimal'
import { isNumber, rewriteTokens } from './tables/json-text'
import { fieldsOf, linesOf, type StoredRows } from './tables/stored-rows'
import type { Origin } from './tables/table'
import type { RejectedRow } from './types'

type Row = Record<string, unknown>

const asSent = (rows: StoredRows): Row[] => linesOf(rows).map((line) => JSON.parse(line))

function asStored(rows: StoredRows): Row[] {
  return (
    fieldsOf(rows)?.map((fields) => Object.fromEntries(fields.map(({ key, value }) => [key, value]))) ?? asSent(rows)
  )
}

function parseWithEveryDigit(json: string): Row {
  const isTooLong = (token: string) => isNumber(token) && typeof numberOrDigits(token) === 'string'
  return JSON.parse(rewriteTokens(json, (token) => (isTooLong(token) ? `"${token}"` : token)))
}

/** Every batch that has committed, in order. It outlasts a table that is dropped or replaced. */
export class CommitLog {
  #batches: Batch[] = []

  commit(batch: Batch, origin: Origin): void {
    this.#batches.push(batch)
    const { table } = batch.destination
    if (!table) return
    table.stored.push(batch.rows)
    table.evolve(batch.evolution)
    const atMs = RealDate.now()
    for (const rejection of batch.rejections) table.errors?.push({ rejection, origin, atMs })
  }

  /** Under a table's name, the rows as it stored them. Under a custom pipe's, as they were sent. */
  rows(dottedName: string): Row[] {
    const matches = nameMatcher(dottedName)
    return this.#under(dottedName).flatMap(({ destination, rows }) =>
      matches(destination.tableName) ? asStored(rows) : asSent(rows),
    )
  }

  lines(dottedName: string): string[] {
    return this.#under(dottedName).flatMap(({ rows }) => linesOf(rows))
  }

  rejectedRows(dottedName: string): RejectedRow[] {
    return this.#under(dottedName).flatMap(({ rejections }) =>
      rejections.map(({ json, column, reason }) => ({ row: parseWithEveryDigit(json), column, reason })),
    )
  }

  clear(): void {
    for (const { table } of this.#batches.map((batch) => batch.destination)) {
      if (!table) continue
      table.stored = []
      table.clearErrors()
    }
    this.#batches = []
  }

  #under(dottedName: string): Batch[] {
    const matches = nameMatcher(dottedName)
    return this.#batches.filter(({ destination }) => matches(destination.tableName) || matches(destination.pipeName))
  }
}
