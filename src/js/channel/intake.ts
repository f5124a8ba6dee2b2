import type { FormatSource } from '../encode/special'
import { ChunkWriter } from '../encode/writer'
import { failureFrom, isSaturated } from '../errors'
import type { Bridge } from '../native/bridge'
import type { ChannelInfo } from '../native/messages'
import { setImmediate } from '../timers'
import type { Encode } from './delivery'
import type { Listener } from './ledger'
import type { Tracker, Until } from './tracker'

/** A native call costs as much as a row or two, and a chunk of this size holds hundreds. */
const CHUNK_BYTES = 120 * 1024
/** This is more than the default budget can hold, so only a loop that never yields appends this many in one turn. */
const ROWS_PER_DRAIN = 2 ** 18

/** What an append costs besides its rows: its entry in a ledger, its token, and any promise with its resolver. */
function overheadOf(listener: Listener): number {
  return listener === undefined ? 128 : typeof listener === 'function' ? 256 : listener.bytes
}

/** Decides when a connection's chunks go to Rust if they do not fill first, which is at the end of the turn. */
export class HandOverSchedule {
  readonly #waiting = new Set<Intake>()
  #rowsThisTurn = 0

  constructor(private readonly bridge: Bridge) {}

  add(intake: Intake): void {
    if (this.#waiting.size === 0) setImmediate(this.#endTurn)
    this.#waiting.add(intake)
  }

  /** Makes Rust's counts include every row, and gives back the allowances that are not used. */
  handOverAll(): void {
    for (const intake of this.#waiting) intake.handOver()
  }

  /** A loop of awaits runs microtasks but never takes events, and its ledgers would grow without limit. */
  countRows(rows: number): void {
    this.#rowsThisTurn += rows
    if (this.#rowsThisTurn < ROWS_PER_DRAIN) return
    this.#rowsThisTurn = 0
    Promise.resolve().then(() => this.bridge.drain())
  }

  readonly #endTurn = () => {
    for (const intake of this.#waiting) intake.endTurn()
    this.#waiting.clear()
    this.#rowsThisTurn = 0
  }
}

/** Takes a channel's appends, whole or not at all, and hands them to Rust a chunk at a time. */
export class Intake {
  /** How many flushes Rust has been given, or will have been once the row that is being written is done. */
  flushes = 0
  /** The largest append that was refused since one last got room. A wait for capacity that starts now waits for it. */
  wantedBytes = 0
  readonly #writer: ChunkWriter
  /** The bytes that Rust has set aside for this chunk and that no append has used yet. */
  #allowance = 0
  #rows = 0
  #overheadBytes = 0
  /** The part of the overhead that stays in memory when the rows go to disk. */
  #listenerBytes = 0
  #isScheduled = false
  #isEncoding = false
  /** Work asked for by a getter or `toJSON` in the middle of a row. It runs once that row is done. */
  readonly #afterRow: (() => void)[] = []

  constructor(
    private readonly bridge: Bridge,
    private readonly schedule: HandOverSchedule,
    private readonly channel: ChannelInfo,
    private readonly tracker: Tracker,
    private readonly binaryFormat: FormatSource,
    private readonly onHandOver: () => void,
  ) {
    this.#writer = new ChunkWriter(binaryFormat)
  }

  append<T>(encode: Encode<T>, input: T, listener: Listener, token: unknown, until: Until): void {
    if (this.#isEncoding) {
      const own = new ChunkWriter(this.binaryFormat)
      const rows = this.#encode(own, encode, input, listener)
      this.#afterRow.push(() => {
        this.handOver()
        this.#record(rows, listener, token, until)
        this.handOver(own)
      })
      return
    }
    this.#isEncoding = true
    try {
      this.#record(this.#encode(this.#writer, encode, input, listener), listener, token, until)
    } catch (error) {
      // A loop that never yields could otherwise fill the budget with rows that nothing sends.
      if (isSaturated(error)) this.flush()
      throw error
    } finally {
      this.#isEncoding = false
      if (this.#afterRow.length > 0) for (const work of this.#afterRow.splice(0)) work()
    }
    if (this.#writer.textBytes >= CHUNK_BYTES) this.handOver()
  }

  flush(): void {
    const send = () => {
      this.handOver()
      this.bridge.native.flush(this.channel.id)
    }
    this.flushes++
    if (this.#isEncoding) this.#afterRow.push(send)
    else send()
  }

  #encode<T>(writer: ChunkWriter, encode: Encode<T>, input: T, listener: Listener): number {
    const { textBytes } = writer
    writer.savePoint()
    try {
      const rows = encode(writer, input, this.channel.maxAppendBytes)
      const bytes = writer.textBytes - textBytes + overheadOf(listener)
      if (bytes > this.#allowance) this.#reserve(bytes)
      this.#allowance -= bytes
      return rows
    } catch (error) {
      writer.rollBack()
      this.bridge.native.countRefusal()
      throw error
    }
  }

  #reserve(bytes: number): void {
    const { native } = this.bridge
    const { id, maxAppendBytes } = this.channel
    let granted = bytes > maxAppendBytes ? 0 : native.reserve(id, bytes - this.#allowance)
    if (granted === 0 && bytes <= maxAppendBytes) {
      this.schedule.handOverAll()
      granted = native.reserve(id, bytes - this.#allowance)
    }
    if (bytes <= maxAppendBytes) this.wantedBytes = granted === 0 ? Math.max(bytes, this.wantedBytes) : 0
    if (granted === 0) throw failureFrom(this.bridge.query('ExplainRefusal', { channel: id, bytes }))
    this.#allowance += granted
  }

  #record(rows: number, listener: Listener, token: unknown, until: Until): void {
    const overhead = overheadOf(listener)
    this.tracker.add(rows, listener, token, until)
    this.#rows += rows
    this.#overheadBytes += overhead
    if (until === 'settled' && (listener !== undefined || token != null)) this.#listenerBytes += overhead
    if (this.#isScheduled) return
    this.#isScheduled = true
    this.schedule.add(this)
  }

  endTurn(): void {
    this.#isScheduled = false
    this.handOver()
    this.bridge.native.endTurn(this.channel.id)
  }

  handOver(writer = this.#writer): void {
    if (this.#rows === 0 || this.#isEncoding) return
    const { bridge, channel } = this
    bridge.followSubscribers()
    bridge.native.push(
      channel.id,
      this.#rows,
      writer.textBytes,
      this.#overheadBytes,
      this.#listenerBytes,
      ...writer.chunk,
    )
    this.schedule.countRows(this.#rows)
    this.#allowance = this.#rows = this.#overheadBytes = this.#listenerBytes = 0
    writer.clear()
    this.onHandOver()
  }
}
