import type { Writable } from 'node:stream'
import { refusal } from '../errors'
import { readWait, type Wait } from '../wait'
import { appendAll, createWriteStream, type FeedTarget } from './feed'
import { Group } from './group'
import { manyRows, oneJson, oneRow, readRows } from './intake'
import type { Lane } from './lane'
import { newPromise, takeResolve, UNTIL_SPOOLED } from './ledger'
import type { ErrorDetail, SuccessDetail } from './reporter'
import { SpooledLane } from './spooled-lane'

/**
 * Appends rows at least once, in no particular order.
 *
 * A row is captured during the call. A refusal (a bad row, a closed client, a full buffer) throws synchronously and
 * leaves nothing behind. An append token is any value: it is handed back to your handlers and never leaves the process.
 */
export class UnorderedChannel<Row extends object = object> {
  readonly #lane: Lane

  /** @internal */
  constructor(lane: Lane) {
    this.#lane = lane
  }

  /** Whether appends are refused for good. */
  get isClosed(): boolean {
    return this.#lane.closedBy !== undefined
  }

  /** @internal */
  get hasSpool(): boolean {
    return this.#lane instanceof SpooledLane
  }

  /**
   * Appends one row without a promise. With a token, the handlers hear of its outcome.
   * A failure that no handler reports is logged, and rejects the next `waitForFlush` or `close`.
   */
  appendRow(row: Row, appendToken?: unknown): void {
    this.#lane.append(oneRow, row, undefined, appendToken)
  }

  /** Like `appendRow`, for several rows under one token. If one row is refused, all are. */
  appendRows(rows: readonly Row[], appendToken?: unknown): void {
    const all = readRows(rows)
    this.#lane.append(manyRows, all, new Group(all.length, undefined, appendToken), undefined)
  }

  /**
   * Appends one row, and resolves once the destination has acknowledged it as durable.
   * For throughput, keep many of these promises outstanding rather than awaiting each in turn.
   */
  appendRowWithWait(row: Row, appendToken?: unknown): Promise<void> {
    const promise = newPromise()
    this.#lane.append(oneRow, row, takeResolve(), appendToken)
    return promise
  }

  /** Like `appendRowWithWait`, for several rows. It rejects if any of them fails, and the others may have landed. */
  appendRowsWithWait(rows: readonly Row[], appendToken?: unknown): Promise<void> {
    const all = readRows(rows)
    const promise = newPromise()
    this.#lane.append(manyRows, all, new Group(all.length, takeResolve(), appendToken), undefined)
    return promise
  }

  /** Like `appendRowWithWait`, for one object that is already JSON. It is checked and put on one line; digits are kept. */
  appendJsonWithWait(json: string | Uint8Array, appendToken?: unknown): Promise<void> {
    const promise = newPromise()
    this.#lane.append(oneJson, json, takeResolve(), appendToken)
    return promise
  }

  /**
   * Appends one row, and resolves once it is synced to local disk. Needs the `spool` option.
   * Concurrent calls share a sync. The row is then sent by this client or the next one on that directory.
   */
  appendRowToSpool(row: Row): Promise<void> {
    if (!this.hasSpool) throw refusal('ConfigError', 'appendRowToSpool needs the option spool: { dir }.')
    const promise = newPromise()
    this.#lane.append(oneRow, row, takeResolve(), UNTIL_SPOOLED)
    return promise
  }

  /**
   * Appends every row of a source, pausing while the buffer is full, and resolves with their number once all are
   * acknowledged. It stops reading at the first bad or failed row. After an abort, rows already appended are still sent, and
   * so is one that the source was in the middle of producing.
   */
  appendAll(rows: Iterable<Row> | AsyncIterable<Row>, options?: { signal?: AbortSignal }): Promise<number> {
    return appendAll(this.#feedTarget(), rows, options)
  }

  /** An object-mode stream with backpressure. `'finish'` means that every row is acknowledged. */
  createWriteStream(): Writable {
    return createWriteStream(this.#feedTarget())
  }

  /** Called once per acknowledged request that had tokens. It runs on the event loop, so keep it short. */
  setSuccessHandler(handler: ((detail: SuccessDetail) => void) | null): void {
    this.#lane.reporter.setSuccessHandler(handler)
  }

  /** Called once per failed request that had tokens, after all retries. A handler that throws is logged. */
  setErrorHandler(handler: ((detail: ErrorDetail) => void) | null): void {
    this.#lane.reporter.setErrorHandler(handler)
    this.#lane.bridge.wantsFailedRows = handler != null
  }

  /** Sends what has gathered without waiting for the batch to fill. */
  initiateFlush(): void {
    this.#lane.checkOpen()
    this.#lane.flush()
  }

  /**
   * Starts a flush and waits until every row appended before the call has an outcome. Rejects with
   * `ChannelWaitForFlushTimeout`, or with a failure that neither a promise nor a handler has reported.
   */
  async waitForFlush(wait?: Wait): Promise<void> {
    this.#lane.checkOpen()
    await this.#lane.waitForFlush(readWait(wait), 'ChannelWaitForFlushTimeout')
  }

  /**
   * Resolves once an eighth of the buffer is free, and enough for the last refused append.
   * Call it after `ReceiverSaturated`. A timeout rejects with that same code.
   */
  async waitForCapacity(wait?: Wait): Promise<void> {
    await this.#lane.waitForCapacity(readWait(wait))
  }

  #feedTarget(): FeedTarget {
    const lane = this.#lane
    return {
      append: (row, tally) => lane.append(oneRow, row, tally, undefined),
      waitForCapacity: (signal) => lane.waitForCapacity({ signal }),
      flush: () => lane.flush(),
    }
  }
}
