import type { BinaryInputFormat } from '../encode/special'
import { ChunkWriter } from '../encode/writer'
import { isSaturated, kindOf, refusal } from '../errors'
import type { Bridge } from '../native/bridge'
import { setImmediate } from '../timers'
import { appendOverhead, type Budget } from './budget'
import { Ledger, type Listener } from './ledger'

/** A native call costs as much as a row or two, and a chunk of this size holds hundreds. */
const CHUNK_BYTES = 120 * 1024
/** More than the default budget can hold, so that only a loop that never turns appends this many in one turn. */
const ROWS_PER_DRAIN = 2 ** 18

/** Writes an append's rows and gives their number. */
export type Encode<T> = (writer: ChunkWriter, input: T, budget: Budget) => number

export const oneRow: Encode<unknown> = (writer, row) => {
  writer.writeRow(row)
  return 1
}

export const oneJson: Encode<unknown> = (writer, json) => {
  writer.writeJson(json)
  return 1
}

export const manyRows: Encode<readonly unknown[]> = (writer, rows, budget) => {
  const before = writer.textBytes
  for (let index = 0; index < rows.length; index++) {
    writer.writeRow(rows[index], index)
    budget.checkCanEverFit(writer.textBytes - before)
  }
  return rows.length
}

/** Copies the array, so that a getter cannot change its length under the encoder. */
export function readRows(rows: unknown): unknown[] {
  if (Array.isArray(rows) && rows.length > 0) return rows.slice()
  const found = Array.isArray(rows) ? 'an empty one' : kindOf(rows)
  throw refusal('InvalidArgument', `rows must be an array of at least one row, not ${found}.`)
}

/** Takes a channel's appends, whole or not at all, and hands them to Rust a chunk at a time. */
export class Intake {
  readonly ledger = new Ledger()
  /** Where the last flush ended. */
  flushedBefore = 0
  #writer: ChunkWriter
  #overheadBytes = 0
  #drainAtRow = ROWS_PER_DRAIN
  #isTurnScheduled = false
  #isEncoding = false
  /** Work asked for by a getter or `toJSON` in the middle of a row. It runs once that row is done. */
  #afterRow: (() => void)[] = []

  constructor(
    private readonly bridge: Bridge,
    private readonly budget: Budget,
    private readonly channel: number,
    private readonly binaryFormat: BinaryInputFormat,
  ) {
    this.#writer = new ChunkWriter(binaryFormat)
  }

  append<T>(encode: Encode<T>, input: T, listener: Listener, token: unknown): void {
    if (this.#isEncoding) {
      this.#appendAfterRow(encode, input, listener, token)
      return
    }
    this.#isEncoding = true
    try {
      this.#record(this.#encode(this.#writer, encode, input, listener), listener, token)
    } catch (error) {
      // A loop that never turns could otherwise fill the budget with rows that nothing sends.
      if (isSaturated(error)) this.flush()
      throw error
    } finally {
      this.#isEncoding = false
      if (this.#afterRow.length > 0) for (const work of this.#afterRow.splice(0)) work()
    }
    if (this.#writer.textBytes >= CHUNK_BYTES) this.#handOverMidTurn()
  }

  flush(): void {
    if (this.#isEncoding) {
      this.#afterRow.push(() => this.flush())
      return
    }
    this.handOver()
    this.flushedBefore = this.ledger.open.end
    this.bridge.native.flush(this.channel)
  }

  #encode<T>(writer: ChunkWriter, encode: Encode<T>, input: T, listener: Listener): number {
    const { textBytes } = writer
    writer.savePoint()
    try {
      const rows = encode(writer, input, this.budget)
      this.budget.take(writer.textBytes - textBytes + appendOverhead(typeof listener === 'function'))
      return rows
    } catch (error) {
      writer.rollBack()
      this.bridge.native.countRefusal()
      throw error
    }
  }

  #appendAfterRow<T>(encode: Encode<T>, input: T, listener: Listener, token: unknown): void {
    const own = new ChunkWriter(this.binaryFormat)
    const rows = this.#encode(own, encode, input, listener)
    this.#afterRow.push(() => {
      this.handOver()
      this.#record(rows, listener, token)
      this.handOver(own)
    })
  }

  #record(rows: number, listener: Listener, token: unknown): void {
    const { listeners, tokens } = this.ledger.open
    for (let row = 0; row < rows; row++) {
      listeners.push(listener)
      tokens.push(token)
    }
    this.#overheadBytes += appendOverhead(typeof listener === 'function')
    if (!this.#isTurnScheduled) {
      this.#isTurnScheduled = true
      setImmediate(this.#endTurn)
    }
  }

  readonly #endTurn = () => {
    this.#isTurnScheduled = false
    this.#drainAtRow = this.ledger.open.end + ROWS_PER_DRAIN
    this.handOver()
    this.bridge.native.endTurn(this.channel)
  }

  #handOverMidTurn(): void {
    this.handOver()
    // A loop of awaits runs microtasks but never reaches the bell, and its ledger would grow without limit.
    if (this.ledger.open.start < this.#drainAtRow) return
    this.#drainAtRow += ROWS_PER_DRAIN
    Promise.resolve().then(() => this.bridge.drain())
  }

  handOver(writer = this.#writer): void {
    if (writer.textBytes === 0 || this.#isEncoding) return
    const size = {
      rows: this.ledger.open.listeners.length,
      textBytes: writer.textBytes,
      overheadBytes: this.#overheadBytes,
    }
    this.bridge.native.push(this.channel, size, ...writer.chunk)
    this.budget.handedOver(size.textBytes + size.overheadBytes)
    this.ledger.turnPage()
    this.bridge.hold(this, true)
    this.#overheadBytes = 0
    writer.clear()
  }
}
