import type { KeyCache } from '../encode/keys'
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
/** A hand-over costs each of its channels as much as a few rows, so within a turn it waits for this much on average. */
const HAND_OVER_BYTES_PER_CHANNEL = 16 * 1024
/** Until their hand-over, rows are charged at an estimate that may be a sixth of their size, and cannot be sent. */
const HAND_OVERS_PER_BUDGET = 32
/** This is more than the default budget can hold, so only a loop that never yields appends this many in one turn. */
const ROWS_PER_DRAIN = 2 ** 18

/** What an append costs besides its rows: its entry in a ledger, its token, and any promise with its resolver. */
function overheadOf(listener: Listener): number {
  return listener === undefined ? 128 : typeof listener === 'function' ? 256 : listener.bytes
}

/** What the intake knows of one channel. The counts are of the appends since the last hand-over. */
export class ChannelInput {
  /** How many flushes Rust has been given, or will have been once the row that is being written is done. */
  flushes = 0
  /** The last append that was refused, unless one has got room since. A wait for capacity that starts now waits for it. */
  wantedBytes = 0
  /** The bytes that Rust has set aside for this channel and that no append has used yet. */
  allowance = 0
  /** Its place among the channels of the next hand-over. Its rows carry this number in the chunk. */
  slot = 0
  rows = 0
  textBytes = 0
  overheadBytes = 0
  /** The part of the overhead that stays in memory when the rows go to disk. */
  listenerBytes = 0

  constructor(
    readonly channel: ChannelInfo,
    readonly tracker: Tracker,
    readonly keys: KeyCache,
    readonly binaryFormat: FormatSource,
    readonly onHandOver: () => void,
  ) {}
}

/**
 * Takes the appends of all of a connection's channels, each whole or not at all. They share one chunk, which stays in
 * the CPU's cache however many tables take turns. Rust renders each chunk as it fills, and gives the rows to their
 * channels at a hand-over, which comes at the end of the turn at the latest.
 */
export class Intake {
  readonly #writer = new ChunkWriter()
  /** The channels of the next hand-over, by slot. */
  #inputs: ChannelInput[] = []
  #pushedBytes = 0
  readonly #inputsThisTurn = new Set<ChannelInput>()
  #rowsThisTurn = 0
  /** The channel whose append is being written. */
  #encodingFor: ChannelInput | undefined
  /** Work asked for by a getter or `toJSON` in the middle of a row. It runs once that row is done. */
  readonly #afterRow: (() => void)[] = []

  constructor(private readonly bridge: Bridge) {}

  append<T>(to: ChannelInput, encode: Encode<T>, input: T, listener: Listener, token: unknown, until: Until): void {
    if (this.#encodingFor) {
      this.#appendWithinRow(to, encode, input, listener, token, until)
      return
    }
    const writer = this.#writer
    this.#encodingFor = to
    try {
      writer.startAppend(to.keys, to.binaryFormat, to.rows > 0 ? to.slot : this.#inputs.length)
      const rows = this.#encode(to, writer, encode, input, listener)
      to.tracker.add(rows, listener, token, until)
      this.#count(to, rows, writer, listener, token, until)
    } finally {
      this.#encodingFor = undefined
      if (this.#afterRow.length > 0) for (const work of this.#afterRow.splice(0)) work()
    }
    if (writer.textBytes < CHUNK_BYTES) return
    this.#pushedBytes += writer.textBytes
    const enough = this.#inputs.length * HAND_OVER_BYTES_PER_CHANNEL
    const most = to.channel.maxAppendBytes / HAND_OVERS_PER_BUDGET
    if (to.textBytes >= CHUNK_BYTES || this.#pushedBytes >= Math.min(enough, most)) this.handOver()
    else this.#push(writer, [])
  }

  #appendWithinRow<T>(to: ChannelInput, encode: Encode<T>, input: T, listener: Listener, token: unknown, until: Until) {
    const writer = new ChunkWriter(to.binaryFormat)
    const rows = this.#encode(to, writer, encode, input, listener)
    // Rows of the same channel come after the outer append, which may yet be refused, so their numbers are not known.
    const isSameChannel = to === this.#encodingFor
    if (!isSameChannel) to.tracker.add(rows, listener, token, until)
    this.#afterRow.push(() => {
      this.handOver()
      if (isSameChannel) to.tracker.add(rows, listener, token, until)
      this.#count(to, rows, writer, listener, token, until)
      this.handOver(writer)
    })
  }

  flush(of: ChannelInput): void {
    const send = () => {
      this.handOver()
      this.bridge.native.flush(of.channel.id)
    }
    of.flushes++
    if (this.#encodingFor) this.#afterRow.push(send)
    else send()
  }

  #encode<T>(to: ChannelInput, writer: ChunkWriter, encode: Encode<T>, input: T, listener: Listener): number {
    try {
      const rows = encode(writer, input, to.channel.maxAppendBytes)
      const bytes = writer.appendBytes + overheadOf(listener)
      if (bytes > to.allowance) this.#reserve(to, bytes)
      to.allowance -= bytes
      return rows
    } catch (error) {
      writer.rollBack()
      this.bridge.native.countRefusal()
      // A loop that never yields could otherwise fill the budget with rows that nothing sends.
      if (isSaturated(error)) this.flush(to)
      throw error
    }
  }

  #reserve(to: ChannelInput, bytes: number): void {
    const { native } = this.bridge
    const { id, maxAppendBytes } = to.channel
    if (bytes <= maxAppendBytes) {
      let granted = native.reserve(id, bytes - to.allowance)
      if (granted === 0) {
        // A hand-over would give the allowances back too, but the chunk holds an append that is not yet admitted.
        for (const other of this.#inputs) {
          if (other.allowance > 0) native.refund(other.channel.id, other.allowance)
          other.allowance = 0
        }
        granted = native.reserve(id, bytes - to.allowance)
      }
      to.wantedBytes = granted === 0 ? bytes : 0
      to.allowance += granted
    }
    if (bytes > to.allowance) throw failureFrom(this.bridge.query('ExplainRefusal', { channel: id, bytes }))
  }

  #count(to: ChannelInput, rows: number, writer: ChunkWriter, listener: Listener, token: unknown, until: Until): void {
    if (to.rows === 0) {
      to.slot = this.#inputs.push(to) - 1
      if (this.#inputsThisTurn.size === 0) setImmediate(this.#endTurn)
      this.#inputsThisTurn.add(to)
    }
    const overhead = overheadOf(listener)
    to.rows += rows
    to.textBytes += writer.appendBytes
    to.overheadBytes += overhead
    if (until === 'settled' && (listener !== undefined || token != null)) to.listenerBytes += overhead
  }

  readonly #endTurn = () => {
    this.handOver()
    for (const { channel } of this.#inputsThisTurn) this.bridge.native.endTurn(channel.id)
    this.#inputsThisTurn.clear()
    this.#rowsThisTurn = 0
    // No event tells of the allowances that were given back.
    this.bridge.afterEvents.check()
  }

  /** Makes Rust's counts include every row, and gives back the allowances that are not used. */
  handOver(writer = this.#writer): void {
    const inputs = this.#inputs
    if (inputs.length === 0 || this.#encodingFor) return
    this.#inputs = []
    this.#pushedBytes = 0
    this.bridge.followSubscribers()
    this.#push(writer, inputs)
    for (const input of inputs) {
      this.#rowsThisTurn += input.rows
      input.allowance = input.rows = input.textBytes = input.overheadBytes = input.listenerBytes = 0
      input.keys.forgetDefinitions()
      input.onHandOver()
    }
    if (this.#rowsThisTurn < ROWS_PER_DRAIN) return
    // A loop of awaits runs microtasks but never takes events, and its ledgers would grow without limit.
    this.#rowsThisTurn = 0
    Promise.resolve().then(() => this.bridge.drain())
  }

  #push(writer: ChunkWriter, handedOver: ChannelInput[]): void {
    const sizes: number[] = []
    for (const { channel, rows, textBytes, overheadBytes, listenerBytes } of handedOver) {
      sizes.push(channel.id, rows, textBytes, overheadBytes, listenerBytes)
    }
    this.bridge.native.push(new Float64Array(sizes), ...writer.chunk)
    writer.clear()
  }
}
