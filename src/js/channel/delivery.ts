import { KeyCache } from '../encode/keys'
import type { Schema } from '../encode/row-check'
import { RowRules } from '../encode/rules'
import { ChunkWriter } from '../encode/writer'
import { isSaturated, kindOf, type Outcomes, refusal } from '../errors'
import type { WaitOptions } from '../wait'
import type { Listener, Tally } from './ledger'
import type { Tracker, Until } from './tracker'

/** What stands behind a public channel: a machine in Rust, or a fan-out's legs. */
export interface Delivery {
  readonly tracker: Tracker
  readonly isClosed: boolean
  /** Whether an append may wait only until its rows are written. */
  readonly hasSpool: boolean
  /** The table's columns, if it has been declared. */
  readonly schema?: Schema
  /** How long its `close` waits by default, if that is longer than usual. */
  readonly closeTimeoutMs?: number | undefined
  /** The legs that the user wrote, which have no budget and may check nothing. */
  readonly ownLegs?: readonly OwnLeg[]
  checkOpen(): void
  /** Takes the append whole, or throws and keeps nothing. */
  append<T>(encode: Encode<T>, input: T, listener: Listener, token: unknown, until: Until): void
  /** Like `append` of one row, but a full buffer gives a promise, which resolves once the row has been taken. */
  appendWhenRoom<T>(encode: Encode<T>, row: T, tally: Tally, signal: AbortSignal | undefined): Promise<void> | undefined
  /** On a fan-out: like `appendWhenRoom`, for only the legs that have an error in `outcomes`. */
  resendWhenRoom?<T>(
    encode: Encode<T>,
    row: T,
    tally: Tally,
    signal: AbortSignal,
    outcomes: Outcomes,
  ): Promise<void> | undefined
  flush(): void
  waitForFlush(wait: WaitOptions): Promise<void>
  waitForCapacity(wait: WaitOptions): Promise<void>
}

export interface OwnLeg {
  /** If it has `most` appends pending, this flushes it, and gives a promise that resolves once half are answered. */
  waitIfBehind(most: number, signal: AbortSignal): Promise<void> | undefined
}

/** Writes an append's rows and gives their number. It may stop once it has written more than `maxBytes`. */
export type Encode<T> = (writer: ChunkWriter, input: T, maxBytes: number) => number

export const oneRow: Encode<unknown> = (writer, row) => {
  writer.writeRow(row)
  return 1
}

export const oneJson: Encode<unknown> = (writer, json) => {
  writer.writeJson(json)
  return 1
}

export const manyJson: Encode<readonly Uint8Array[]> = (writer, rows) => {
  writer.writeJsonLines(rows)
  return rows.length
}

/** `text` has one checked row for each entry of `lines`. */
export const manyLines: Encode<{ text: Uint8Array; lines: { length: number } }> = (writer, { text, lines }) => {
  writer.writeLines(text)
  return lines.length
}

export const manyRows: Encode<readonly unknown[]> = (writer, rows, maxBytes) => {
  for (let index = 0; index < rows.length && writer.appendBytes <= maxBytes; index++)
    writer.writeRow(rows[index], index)
  return rows.length
}

const newScratch = () => ({ writer: new ChunkWriter(), keys: new KeyCache(), rules: new RowRules() })
/** It is kept between uses, because a new one costs more than a row. A getter may need a second while it is in use. */
let spare: ReturnType<typeof newScratch> | undefined

/** Throws what an append to a table with this schema would throw for a bad row, and appends nothing. */
export function checkRows<T>(encode: Encode<T>, input: T, schema?: Schema): void {
  const scratch = spare ?? newScratch()
  const { writer, keys, rules } = scratch
  spare = undefined
  rules.schema = schema
  writer.startAppend(keys, rules, 0)
  try {
    encode(writer, input, Infinity)
  } finally {
    writer.clear()
    keys.countHandOver()
    spare = scratch
  }
}

/** This many empty objects would fill the default budget twice over, and take seconds to refuse one by one. */
const MAX_ROWS_PER_APPEND = 2 ** 25
/** Up to this length, even a sparse array is quick to copy whole. */
const SHORT_ARRAY = 2 ** 16

/** Copies the array, so that a getter cannot change its length under the encoder. */
export function readRows(rows: unknown): unknown[] {
  if (Array.isArray(rows) && rows.length > MAX_ROWS_PER_APPEND) {
    throw refusal(
      'InvalidArgument',
      `rows has ${rows.length} entries, and one append takes ${MAX_ROWS_PER_APPEND}. Append fewer.`,
    )
  }
  if (Array.isArray(rows) && rows.length > 0) {
    // The encoder refuses the first hole, so it needs nothing beyond that.
    // biome-ignore lint/complexity/useIndexOf: `indexOf` passes over holes.
    const hole = rows.length > SHORT_ARRAY ? rows.findIndex((row) => row === undefined) : -1
    return rows.slice(0, hole < 0 ? undefined : hole + 1)
  }
  const found = Array.isArray(rows) ? 'an empty one' : kindOf(rows)
  throw refusal('InvalidArgument', `rows must be an array of at least one row, not ${found}.`)
}

/** The rest of an `appendWhenRoom` whose first try met a full buffer. */
export async function retryWhenRoom(append: () => void, waitForCapacity: () => Promise<void>): Promise<void> {
  for (;;) {
    await waitForCapacity()
    try {
      return append()
    } catch (error) {
      if (!isSaturated(error)) throw error
    }
  }
}
