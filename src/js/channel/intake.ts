import { KeyCache, type KeyPool } from '../encode/keys'
import type { RowRules } from '../encode/rules'
import { ChunkWriter } from '../encode/writer'
import { failureFrom, isSaturated, thrownFrom } from '../errors'
import type { Bridge } from '../native/bridge'
import type { ChannelInfo } from '../native/messages'
import { clearTimeout, setImmediate, setTimeout } from '../timers'
import type { Tuning } from '../tuning'
import { Capacity } from './capacity'
import { ChannelInput, type InputOwner } from './channel-input'
import type { Encode } from './delivery'
import { type Listener, listenerBytes } from './ledger'
import type { Until } from './tracker'

/** A native call costs as much as a row or two, and a chunk of this size holds hundreds. */
const CHUNK_BYTES = 120 * 1024
/** A hand-over costs each of its channels as much as a few rows, so size alone causes one only at this average. */
const HAND_OVER_BYTES_PER_CHANNEL = 16 * 1024
/** Until their hand-over, rows are charged at an estimate that may be a sixth of their size, and cannot be sent. */
const HAND_OVERS_PER_BUDGET = 32
/** A longer wait would save nothing, and until their hand-over rows are in no metric and no file. */
const LONGEST_WAIT_MS = 50
/** A crash loses the rows that wait here, and a sync for each row would cost more than all else together. */
const LONGEST_WAIT_FOR_DISK_MS = 5
/** Listeners whose rows Rust has already refunded may take this much memory beyond the budget. */
const UNSETTLED_SHARE_OF_BUDGET = 1 / 4
/** A token may refer to more than the whole budget, such as a file that is being loaded, and its row must still fit. */
const TOKEN_SHARE_OF_BUDGET = 1 / 4
/** The events about rows take memory even if nobody listens. */
const LEAST_BYTES_PER_UNSETTLED_ROW = 64
const [HEADER_COUNTS, COUNTS_PER_CHANNEL] = [3, 6]

/** Whether an append's listener and token outlast the write of its rows to a spool. */
const staysInMemory = (listener: Listener, token: unknown, until: Until) =>
  until === 'settled' && (listener !== undefined || token != null)

/**
 * Takes the appends of all of a connection's channels, each whole or not at all. They share one chunk, which stays in
 * the CPU's cache however many tables take turns. Rust renders each chunk, and gives a channel its rows at a hand-over.
 *
 * An idle channel has one at the end of the turn. A busy one could not send its rows anyway, so they stay here until
 * Rust reports on the earlier ones, or they fill a chunk, or they have lingered. A server that appends one row in each
 * turn therefore pays for a hand-over once a request, and not once a row.
 */
export class Intake {
  readonly capacity: Capacity
  readonly #writer = new ChunkWriter()
  readonly #waitMs: number
  readonly #unsettledBytes: number
  /**
   * The channels that have rows here, or whose last hand-over did not end a turn. Rust keeps a partial batch back until
   * then, so a window of rows stays one request over however many turns its listeners take to fill it again.
   */
  readonly #holding = new Set<ChannelInput>()
  #heldBytes = 0
  #due: ChannelInput[] = []
  #isTurnScheduled = false
  #waitTimer: NodeJS.Timeout | undefined
  readonly #keyPool: KeyPool = { channels: 0, keys: 0 }
  #slotCount = 0
  readonly #freeSlots: number[] = []
  #counts = new Float64Array(HEADER_COUNTS + 2 * COUNTS_PER_CHANNEL)
  /** The channel whose append is being written. */
  #encodingFor: ChannelInput | undefined
  /** Work asked for by a getter or `toJSON` in the middle of a row. It runs once that row is done. */
  readonly #afterRow: (() => void)[] = []

  constructor(
    private readonly bridge: Bridge,
    { lingerMs, maxBufferedBytes, sharedLimits, spool }: Tuning,
  ) {
    this.#waitMs = Math.min(lingerMs, spool ? LONGEST_WAIT_FOR_DISK_MS : LONGEST_WAIT_MS)
    this.#unsettledBytes = maxBufferedBytes * UNSETTLED_SHARE_OF_BUDGET
    this.capacity = new Capacity(
      bridge,
      sharedLimits !== null,
      () => this.handOverAll(),
      () => this.#scheduleTurn(),
    )
    bridge.afterEvents = () => this.capacity.offerRoom()
  }

  open(owner: InputOwner, channel: ChannelInfo, rules: RowRules): ChannelInput {
    const keys = new KeyCache(this.#keyPool)
    this.#keyPool.channels++
    return new ChannelInput(owner, channel, this.#freeSlots.pop() ?? this.#slotCount++, keys, rules)
  }

  /** For a channel that has stopped. Its last hand-over makes Rust empty the slot. */
  close(input: ChannelInput): void {
    this.#betweenRows(() => {
      input.isGone = true
      input.keys.clear()
      this.#handOver([input], true)
      this.#due = this.#due.filter((other) => other !== input)
      this.#freeSlots.push(input.slot)
      this.#keyPool.channels--
    })
  }

  append<T>(to: ChannelInput, encode: Encode<T>, input: T, listener: Listener, token: unknown, until: Until): void {
    if (this.#encodingFor) {
      this.#appendWithinRow(to, encode, input, listener, token, until)
      return
    }
    const writer = this.#writer
    this.#encodingFor = to
    try {
      writer.startAppend(to.keys, to.rules, to.slot)
      const rows = this.#encode(to, writer, encode, input)
      const overhead = this.#admit(to, writer, input, listener, token)
      to.owner.tracker.add(rows, listener, token, until)
      this.#count(to, rows, writer.appendBytes, overhead, staysInMemory(listener, token, until))
      if (until === 'written' && !to.isDue) this.#startHolding(to)
    } finally {
      this.#encodingFor = undefined
      if (this.#afterRow.length > 0) for (const work of this.#afterRow.splice(0)) work()
    }
    if (writer.textBytes >= CHUNK_BYTES || to.textBytes >= CHUNK_BYTES) this.#pushFullChunk(to)
  }

  #appendWithinRow<T>(to: ChannelInput, encode: Encode<T>, input: T, listener: Listener, token: unknown, until: Until) {
    const writer = new ChunkWriter()
    writer.startAppend(new KeyCache(), to.rules, to.slot)
    const rows = this.#encode(to, writer, encode, input)
    const overhead = this.#admit(to, writer, input, listener, token)
    // Rows of the same channel come after the outer append, which may yet be refused, so their numbers are not known.
    const isSameChannel = to === this.#encodingFor
    if (!isSameChannel) to.owner.tracker.add(rows, listener, token, until)
    this.#afterRow.push(() => {
      this.#handOver([to])
      if (isSameChannel) to.owner.tracker.add(rows, listener, token, until)
      this.#count(to, rows, writer.appendBytes, overhead, staysInMemory(listener, token, until))
      this.#handOver([to], false, writer)
      // That writer has given the channel's key ids other names.
      to.keys.forgetDefinitions()
    })
  }

  flush(of: ChannelInput): void {
    of.flushes++
    this.#betweenRows(() => {
      this.handOver(of)
      this.bridge.native.flush(of.channel.id)
    })
  }

  #betweenRows(work: () => void): void {
    if (this.#encodingFor) this.#afterRow.push(work)
    else work()
  }

  #encode<T>(to: ChannelInput, writer: ChunkWriter, encode: Encode<T>, input: T): number {
    try {
      return encode(writer, input, to.channel.maxAppendBytes)
    } catch (error) {
      throw this.#refuse(to, writer, thrownFrom(this.append, error))
    }
  }

  /** Pays for the append that has just been written, and gives what it costs besides its text. */
  #admit(to: ChannelInput, writer: ChunkWriter, input: unknown, listener: Listener, token: unknown): number {
    // A row is often its own token, for a dead-letter handler, and has just been measured.
    const sizes = token == null || token === input ? undefined : to.owner.tracker.tokenSizes
    let tokenBytes = sizes?.measure(token) ?? (token == null ? 0 : writer.appendBytes)
    if (typeof listener === 'object') tokenBytes += listener.tokenBytes ?? 0
    if (tokenBytes > 0) tokenBytes = Math.min(tokenBytes, Math.floor(to.channel.maxAppendBytes * TOKEN_SHARE_OF_BUDGET))
    const overhead = listenerBytes(listener) + tokenBytes
    const bytes = writer.appendBytes + overhead
    if (bytes > to.allowance && !this.#reserve(to, bytes)) {
      sizes?.discard()
      throw this.#refuse(
        to,
        writer,
        failureFrom(this.bridge.query('ExplainRefusal', { channel: to.channel.id, bytes })),
      )
    }
    to.allowance -= bytes
    sizes?.keep(to.owner.tracker.nextRow)
    if (bytes > to.largestBytes) to.noteLargest(bytes)
    if (!to.claims.isEmpty) {
      this.capacity.redeem(to, bytes)
      if (this.capacity.hasWaiters) this.#scheduleTurn()
    }
    return overhead
  }

  #refuse(to: ChannelInput, writer: ChunkWriter, error: unknown): unknown {
    writer.rollBack()
    this.bridge.native.countRefusal()
    // A loop that never yields could otherwise fill the budget with rows that nothing sends.
    if (isSaturated(error)) {
      this.#betweenRows(() => this.handOverAll())
      this.flush(to)
    }
    return error
  }

  #reserve(to: ChannelInput, bytes: number): boolean {
    const { bridge, capacity } = this
    if (bytes > to.channel.maxAppendBytes) return false
    const promisedToOthers = capacity.promisedBytes - to.promisedBytes
    let granted = bridge.native.reserve(to.channel.id, bytes - to.allowance, promisedToOthers)
    if (granted === 0) {
      // A hand-over would give the allowances back too, but the chunk holds an append that is not yet admitted.
      for (const other of this.#holding) {
        if (other.allowance > 0) bridge.native.refund(other.channel.id, other.allowance)
        other.allowance = 0
      }
      const isPromised = to.claims.covers(bytes)
      // The shared budgets are charged for the channel's own claims too, which must not stand in its way.
      bridge.native.promise(promisedToOthers)
      granted = bridge.native.reserve(to.channel.id, bytes - to.allowance, isPromised ? null : promisedToOthers)
      bridge.native.promise(capacity.promisedBytes)
    }
    to.wantedBytes = granted === 0 ? bytes : 0
    to.allowance += granted
    return granted > 0
  }

  #count(to: ChannelInput, rows: number, textBytes: number, overhead: number, isKept: boolean): void {
    if (to.rows === 0) this.#startHolding(to)
    to.rows += rows
    to.textBytes += textBytes
    to.overheadBytes += overhead
    if (isKept) to.listenerBytes += overhead
    this.#heldBytes += textBytes
  }

  #startHolding(input: ChannelInput): void {
    this.#holding.add(input)
    if (input.owner.isReadyAfter(input.rowsHandedOver)) this.#makeDue(input)
    else if (!input.isDue) this.#startWaiting()
  }

  #startWaiting(): void {
    // A timer cannot wait for less than a millisecond.
    if (this.#waitMs < 1) this.#endWait()
    else this.#waitTimer ??= setTimeout(this.#endWait, this.#waitMs)
  }

  /** Rust has reported on the channel, so it may be ready for more. The listeners that this wakes can still add to them. */
  onProgress(of: ChannelInput): void {
    if (this.#holding.has(of)) this.#makeDue(of)
  }

  #makeDue(input: ChannelInput): void {
    if (input.isDue) return
    input.isDue = true
    this.#due.push(input)
    this.#scheduleTurn()
  }

  #scheduleTurn(): void {
    if (this.#isTurnScheduled) return
    this.#isTurnScheduled = true
    setImmediate(this.#endTurn)
  }

  readonly #endWait = () => {
    this.#waitTimer = undefined
    for (const input of this.#holding) this.#makeDue(input)
  }

  readonly #endTurn = () => {
    const due = this.#due
    this.#due = []
    this.#isTurnScheduled = false
    for (const input of due) input.isDue = false
    if (due.length > 0) this.#handOver(due, true)
    // No event tells of the allowances that were given back, or of the claims that were used.
    this.capacity.serve()
  }

  #pushFullChunk(to: ChannelInput): void {
    const most = to.channel.maxAppendBytes / HAND_OVERS_PER_BUDGET
    if (this.#heldBytes >= Math.min(this.#holding.size * HAND_OVER_BYTES_PER_CHANNEL, most)) this.handOverAll()
    else this.#handOver(to.textBytes >= CHUNK_BYTES ? [to] : [])
  }

  /** Makes Rust's counts include every row, and gives back the allowances that are not used. */
  handOverAll(): void {
    if (this.#heldBytes > 0 && !this.#encodingFor) this.#handOver([...this.#holding])
  }

  handOver(input: ChannelInput): void {
    if (input.rows > 0 && !this.#encodingFor) this.#handOver([input])
  }

  /** Pushes the chunk, and has Rust give these channels their rows. */
  #handOver(inputs: readonly ChannelInput[], endsTurn = false, writer = this.#writer): void {
    this.bridge.followSubscribers()
    this.bridge.native.push(this.#countsOf(inputs, endsTurn), ...writer.chunk)
    writer.clear()
    let [rows, overheadBytes] = [0, 0]
    for (const input of inputs) {
      rows += input.rows
      overheadBytes += input.overheadBytes
      this.#heldBytes -= input.textBytes
      if (endsTurn) this.#holding.delete(input)
      else if (!input.isDue) this.#startWaiting()
      input.startOver()
    }
    if (this.#holding.size === 0) {
      clearTimeout(this.#waitTimer)
      this.#waitTimer = undefined
    }
    if (!endsTurn && this.capacity.hasWaiters) this.#scheduleTurn()
    if (rows === 0) return
    const bytesPerRow = Math.max(overheadBytes / rows, LEAST_BYTES_PER_UNSETTLED_ROW)
    this.bridge.events.keepUpWith(rows, this.#unsettledBytes / bytesPerRow)
  }

  /** The array is used again, because a large one costs more to make than a hand-over does. */
  #countsOf(inputs: readonly ChannelInput[], endsTurn: boolean): Float64Array {
    const length = HEADER_COUNTS + inputs.length * COUNTS_PER_CHANNEL
    if (length > this.#counts.length) this.#counts = new Float64Array(2 * length)
    const counts = this.#counts
    let at = 0
    counts[at++] = this.#slotCount
    counts[at++] = Number(endsTurn)
    counts[at++] = inputs.length
    for (const input of inputs) {
      counts[at++] = input.isGone ? 0 : input.channel.id
      counts[at++] = input.slot
      counts[at++] = input.rows
      counts[at++] = input.textBytes
      counts[at++] = input.overheadBytes
      counts[at++] = input.listenerBytes
    }
    return counts
  }
}
