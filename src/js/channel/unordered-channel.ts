import type { Writable } from 'node:stream'
import { refusal, type StreamingIngestError } from '../errors'
import { readWait, type Wait } from '../wait'
import { type Delivery, manyRows, oneJson, oneRow, readRows } from './delivery'
import { appendAll, readOnBadRow } from './feed'
import { newPromise, takeResolve } from './ledger'
import { type ErrorDetail, readHandler, type SuccessDetail } from './tracker'
import { RowStream } from './write-stream'

/**
 * Appends rows at least once, in no particular order. An Elastic, ClickHouse or file channel is one, and so is a fan-out.
 *
 * A row is captured during the call. A refusal (a bad row, a closed client, a full buffer) throws synchronously and
 * leaves nothing behind. An append token is any value: it is handed back to your handlers and never leaves the process.
 */
export class UnorderedChannel<Row extends object = object> {
  readonly #delivery: Delivery

  /** @internal */
  constructor(delivery: Delivery) {
    this.#delivery = delivery
  }

  /** Whether appends are refused for good. */
  get isClosed(): boolean {
    return this.#delivery.isClosed
  }

  /** @internal */
  static deliveryOf(channel: object): Delivery | undefined {
    return #delivery in channel ? channel.#delivery : undefined
  }

  /**
   * Appends one row without a promise. With a token, the handlers hear of its outcome.
   * A failure that no handler reports is logged, and rejects the next `waitForFlush` or `close`.
   */
  appendRow(row: Row, appendToken?: unknown): void {
    this.#delivery.append(oneRow, row, undefined, appendToken, 'settled')
  }

  /** Like `appendRow`, for several rows under one token. If one row is refused, all are. */
  appendRows(rows: readonly Row[], appendToken?: unknown): void {
    this.#delivery.append(manyRows, readRows(rows), undefined, appendToken, 'settled')
  }

  /**
   * Appends one row, and resolves once the destination has acknowledged it as durable.
   * For throughput, keep many of these promises outstanding rather than awaiting each in turn.
   */
  appendRowWithWait(row: Row, appendToken?: unknown): Promise<void> {
    const promise = newPromise()
    this.#delivery.append(oneRow, row, takeResolve(), appendToken, 'settled')
    return promise
  }

  /** Like `appendRowWithWait`, for several rows. It rejects if any of them fails, and the others may have landed. */
  appendRowsWithWait(rows: readonly Row[], appendToken?: unknown): Promise<void> {
    const all = readRows(rows)
    const promise = newPromise()
    this.#delivery.append(manyRows, all, takeResolve(), appendToken, 'settled')
    return promise
  }

  /** Like `appendRowWithWait`, for one object that is already JSON. It is checked and put on one line; digits are kept. */
  appendJsonWithWait(json: string | Uint8Array, appendToken?: unknown): Promise<void> {
    const promise = newPromise()
    this.#delivery.append(oneJson, json, takeResolve(), appendToken, 'settled')
    return promise
  }

  /**
   * Appends one row, and resolves once it is synced to local disk. Needs the `spool` option.
   * Concurrent calls share a sync. The row is then sent by this process or the next one on that directory.
   * On a fan-out, it resolves once each leg has synced the row, or acknowledged it if it has no spool.
   */
  appendRowToSpool(row: Row): Promise<void> {
    this.#checkSpool('appendRowToSpool')
    const promise = newPromise()
    this.#delivery.append(oneRow, row, takeResolve(), undefined, 'written')
    return promise
  }

  /** Like `appendRowToSpool`, for several rows. If it throws or rejects with `not-stored`, the spool has none of them. */
  appendRowsToSpool(rows: readonly Row[]): Promise<void> {
    this.#checkSpool('appendRowsToSpool')
    const all = readRows(rows)
    const promise = newPromise()
    this.#delivery.append(manyRows, all, takeResolve(), undefined, 'written')
    return promise
  }

  /**
   * Appends every row of a source, pausing while the buffer is full, and resolves with their number once all are
   * acknowledged. It stops reading at the first bad or failed row. After an abort, rows already appended are still sent, and
   * so is one that the source was in the middle of producing.
   */
  appendAll(
    rows: Iterable<Row> | AsyncIterable<Row>,
    options?: {
      /** Stops reading the source. */
      signal?: AbortSignal
      /** With it, a row that the append refuses is skipped and not counted. A promise is awaited, and a throw stops the reading. */
      onBadRow?(error: StreamingIngestError, row: Row): unknown
    },
  ): Promise<number> {
    return appendAll(this.#delivery, rows, options)
  }

  /**
   * A stream with backpressure. It takes rows, and JSON lines as text or bytes that may be split anywhere, so a logger
   * or a file can be piped into it. `'finish'` means that every row is acknowledged.
   */
  createWriteStream(options?: {
    /**
     * With it, a row that the append refuses is skipped, and does not destroy the stream. A line comes as text, or as
     * bytes if it is not UTF-8. A promise is awaited, and a throw destroys the stream.
     */
    onBadRow?(error: StreamingIngestError, row: Row | string | Uint8Array): unknown
  }): Writable {
    return new RowStream(this.#delivery, readOnBadRow(options))
  }

  /** Called once per acknowledged request that had tokens, or on a fan-out once per append. It runs on the event loop, so keep it short. */
  setSuccessHandler(handler: ((detail: SuccessDetail) => void) | null): void {
    this.#delivery.tracker.onSuccess = readHandler(handler)
  }

  /** Called once per failed request that had tokens, after all retries. A handler that throws is logged. */
  setErrorHandler(handler: ((detail: ErrorDetail) => void) | null): void {
    this.#delivery.tracker.onError = readHandler(handler)
  }

  /** Sends what has gathered without waiting for the batch to fill. */
  initiateFlush(): void {
    this.#delivery.checkOpen()
    this.#delivery.flush()
  }

  /**
   * Starts a flush and waits until every row appended before the call has an outcome. Rejects with
   * `ChannelWaitForFlushTimeout`, or with a failure that neither a promise nor a handler has reported.
   */
  async waitForFlush(wait?: Wait): Promise<void> {
    this.#delivery.checkOpen()
    await this.#delivery.waitForFlush(readWait(wait))
  }

  /**
   * Resolves once there is room for the next append, if it is no larger than the channel's recent ones or its last
   * refused one, or on a fan-out once some leg has. Callers are served in turn, and each one's room is kept for
   * 250 ms. Less is kept before the table's first append, while callers let their room go unused, and beside stuck tables.
   * A timeout rejects with `ReceiverSaturated`.
   */
  async waitForCapacity(wait?: Wait): Promise<void> {
    await this.#delivery.waitForCapacity(readWait(wait))
  }

  #checkSpool(method: string): void {
    if (!this.#delivery.hasSpool) throw refusal('ConfigError', `${method} needs the option spool: { dir }.`)
  }
}
