import { Writable } from 'node:stream'
import type { Delivery } from '../channel/delivery'
import type { Settlement, Tally } from '../channel/ledger'
import type { Line } from '../channel/lines'
import {
  LineSplitter,
  LongLine,
  log,
  oneJson,
  remaining,
  SparseLog,
  type StreamingIngestError,
  timers,
  Waiters,
  within,
} from '../core'
import type { Connection } from '../snowflake/connection'
import { Patience } from './patience'

type Callback = (error?: Error | null) => void

/** pino gives its transports 10 s to close, and then lets the process end. */
const CLOSE_MS = 7000
const FLUSH_MS = 7000

const { nowMs } = timers
const FULL = { errorCode: 'ReceiverSaturated', message: 'The buffer or the spool is full.' }
const TOO_LATE = { errorCode: 'ClosedClientError', message: 'Snowflake did not acknowledge them in time for the exit.' }
const TOO_LONG = { errorCode: 'InvalidArgument', message: 'A line is longer than 15 MiB.' }

type Cause = Pick<StreamingIngestError, 'errorCode' | 'message'>

/** A stream of JSON lines into a table, which drops a line rather than fail or wait for ever. */
export class LogStream extends Writable implements Tally {
  readonly isAwaited = false
  readonly bytes = 128
  readonly #splitter = new LineSplitter()
  readonly #patience = new Patience()
  readonly #waiters = new Waiters()
  readonly #log = new SparseLog()
  #appendedLines = 0
  #settledLines = 0
  #droppedLines = 0
  #isPiped = false
  /** It is true only during the callback of a flush that ran out of time, from which pino makes the next queued call. */
  #isGivingUp = false

  constructor(
    private readonly connection: Connection,
    private readonly delivery: Delivery,
  ) {
    super({ decodeStrings: false })
    this.once('pipe', () => {
      this.#isPiped = true
    })
  }

  /** A pipeline that is held back would pass on its end only after pino's time for closing had run out. */
  override write(...args: unknown[]): boolean {
    return super.write(...(args as [unknown])) || this.#isPiped
  }

  override _write(piece: string | Buffer, _encoding: unknown, done: Callback): void {
    this.#patience.startPiece(nowMs())
    const rest = this.#appendAll(this.#splitter.lines(piece))
    if (rest) rest.then(() => done())
    else done()
  }

  /** Gives a promise only if a line has to wait. */
  #appendAll(lines: Iterator<Line, undefined>): Promise<void> | undefined {
    for (let line = lines.next().value; line !== undefined; line = lines.next().value) {
      const waitMs = this.#append(line)
      if (waitMs > 0) return this.#appendWhenRoom(line, waitMs).then(() => this.#appendAll(lines))
    }
  }

  async #appendWhenRoom(line: Line, firstWaitMs: number): Promise<void> {
    for (let timeoutMs = firstWaitMs; timeoutMs > 0; timeoutMs = this.#append(line)) {
      await this.delivery.waitForCapacity({ timeoutMs }).catch(() => {})
      this.#patience.endWait(nowMs())
    }
  }

  /** Appends or drops the line, or else gives the time for which it may wait. */
  #append(line: Line): number {
    if (line instanceof LongLine) return this.#drop(1, TOO_LONG)
    if (this.#patience.isDropping(nowMs())) return this.#drop(1, FULL)
    try {
      this.delivery.append(oneJson, line, this, undefined, this.delivery.hasSpool ? 'written' : 'settled')
      this.#appendedLines++
      return 0
    } catch (error) {
      if ((error as Cause).errorCode !== FULL.errorCode) return this.#drop(1, error as Cause)
      return this.#patience.waitMs(nowMs()) || this.#drop(1, FULL)
    }
  }

  #drop(lines: number, { errorCode, message }: Cause): 0 {
    this.#droppedLines += lines
    const fields = { errorCode, droppedLines: this.#droppedLines }
    this.#log.write('error', `The pino transport is dropping log lines. ${message}`, fields, errorCode)
    return 0
  }

  /** The lines are on disk, acknowledged, or given up on. */
  settle(lines: number, { error }: Settlement): boolean {
    if (error && error.outcome !== 'spooled')
      this.#drop(lines, error.errorCode === TOO_LATE.errorCode ? TOO_LATE : error)
    this.#settledLines += lines
    this.#waiters.check()
    return true
  }

  /**
   * For `logger.flush`. pino would take an error for the end of the transport, so a wait that runs out just ends. It also
   * passes the calls on one at a time, so in an outage they must not each wait anew.
   */
  flush(done: () => void): void {
    const giveUp = () => {
      this.#isGivingUp = true
      done()
      this.#isGivingUp = false
    }
    if (this.#isGivingUp) queueMicrotask(giveUp)
    else this.#whenSafe().then(() => done(), giveUp)
  }

  async #whenSafe(): Promise<void> {
    const rest = remaining({ timeoutMs: FLUSH_MS })
    if (this.writableLength > 0 && this.writable) {
      // Lines that wait for room come first.
      await within(
        new Promise((resolve) => this.write('', resolve)),
        rest(),
        () => new Error('Lines still wait for room.'),
      )
    }
    // A spool writes lines in order, so they can be counted. Acknowledgements come in any order.
    const end = this.#appendedLines
    if (this.delivery.hasSpool) await this.#waiters.until(() => this.#settledLines >= end, rest())
    else await this.delivery.waitForFlush(rest())
  }

  /** pino's time starts now, even if lines are still queued here. */
  override end(...args: unknown[]): this {
    this.#patience.endsAt = Math.min(this.#patience.endsAt, nowMs() + CLOSE_MS)
    return super.end(...(args as []))
  }

  override _final(done: Callback): void {
    // The last line needs no newline.
    this._write('\n', undefined, () => this.#close().then(() => done()))
  }

  override _destroy(error: Error | null, done: Callback): void {
    this.#close().then(() => done(error))
  }

  async #close(): Promise<void> {
    if (this.connection.isClosed) return
    const timeoutMs = Math.max(0, Math.min(this.#patience.endsAt - nowMs(), CLOSE_MS))
    // Whatever it could reject with has been counted here, or logged by the connection.
    await this.connection.close({ timeoutMs }).catch(() => {})
    const droppedLines = this.#droppedLines
    if (droppedLines > 0) log('error', `The pino transport dropped ${droppedLines} log lines in all.`, { droppedLines })
  }
}
