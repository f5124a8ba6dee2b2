import { failure, isBadRow, type StreamingIngestError } from '../errors'
import { setImmediate } from '../timers'
import { readWait, Waiters } from '../wait'
import { type Delivery, type Encode, oneRow } from './delivery'
import type { Settlement, Tally } from './ledger'

/** A source that is always ready would otherwise hold the event loop until the buffer is full. */
const ROWS_PER_TURN = 2048
/** A refusal takes about as long as this many appends. */
const APPENDS_PER_REFUSAL = 32

export const nextTurn = () => new Promise<void>((resolve) => setImmediate(resolve))

/** It may give a promise, and the next row then waits for it. */
export type OnBadRow<Row = unknown> = (error: StreamingIngestError, row: Row) => unknown

export function readOnBadRow<Row>(options: { onBadRow?: OnBadRow<Row> } | undefined): OnBadRow | undefined {
  const onBadRow = options?.onBadRow ?? undefined
  if (onBadRow === undefined || typeof onBadRow === 'function') return onBadRow as OnBadRow | undefined
  throw failure('InvalidArgument', 'onBadRow must be a function.')
}

/** Follows a long run of rows with one counter instead of a promise each. */
export class Feed implements Tally {
  readonly isAwaited = true
  readonly bytes = 128
  appendedRows = 0
  error: StreamingIngestError | undefined
  /** Once the caller has stopped listening, a failure has to be reported some other way. */
  isAbandoned = false
  isWaitingForRoom = false
  #settledRows = 0
  #rowsSinceTurn = 0
  readonly #waiters = new Waiters()

  constructor(
    private readonly target: Delivery,
    private readonly signal?: AbortSignal,
    private readonly onFailure?: (error: Error) => void,
  ) {}

  get isHandled(): boolean {
    return !this.isAbandoned
  }

  /** Gives a promise only when the caller has to wait. Without `onBadRow`, a bad row throws. */
  push<T>(encode: Encode<T>, row: T, onBadRow: OnBadRow<T> | undefined): Promise<void> | undefined {
    let waiting: Promise<void> | undefined
    try {
      waiting = this.target.appendWhenRoom(encode, row, this, this.signal)
    } catch (error) {
      return this.skip(error, row, onBadRow)
    }
    this.isWaitingForRoom = waiting !== undefined
    if (waiting) return this.#pushWhenRoom(waiting, row, onBadRow)
    this.#count()
  }

  #pushWhenRoom<T>(waiting: Promise<void>, row: T, onBadRow: OnBadRow<T> | undefined): Promise<void> {
    return waiting.then(
      () => this.#count(),
      (error) => this.skip(error, row, onBadRow),
    )
  }

  skip<T>(error: unknown, row: T, onBadRow: OnBadRow<T> | undefined): Promise<void> | undefined {
    if (onBadRow === undefined || !isBadRow(error)) throw error
    this.#rowsSinceTurn += APPENDS_PER_REFUSAL
    const result = onBadRow(error, row) as PromiseLike<void> | undefined
    return typeof result?.then === 'function' ? Promise.resolve(result) : undefined
  }

  #count(): void {
    this.appendedRows++
    this.#rowsSinceTurn++
  }

  /** True once for every so many rows. The caller then lets the event loop turn. */
  takeTurn(): boolean {
    const isDue = this.#rowsSinceTurn >= ROWS_PER_TURN
    if (isDue) this.#rowsSinceTurn = 0
    return isDue
  }

  async finish(): Promise<void> {
    this.target.flush()
    await this.#waiters.until(() => this.#settledRows >= this.appendedRows)
    if (this.error) throw this.error
  }

  settle(rows: number, { error }: Settlement): boolean {
    if (error && !this.isAbandoned && !this.error) {
      this.error = error
      this.onFailure?.(error)
    }
    this.#settledRows += rows
    this.#waiters.check()
    return !this.isAbandoned
  }
}

type Source = Iterable<unknown> | AsyncIterable<unknown>

export async function appendAll<Row>(
  target: Delivery,
  rows: Source,
  options?: { signal?: AbortSignal; onBadRow?: OnBadRow<Row> },
): Promise<number> {
  const [{ signal }, onBadRow] = [readWait({ signal: options?.signal }), readOnBadRow(options)]
  if (typeof rows !== 'object' || rows === null || !(Symbol.asyncIterator in rows || Symbol.iterator in rows)) {
    throw failure('InvalidArgument', 'appendAll takes an iterable or an async iterable of rows.')
  }
  signal?.throwIfAborted()
  // The source may be stuck in a read, so neither an abort nor a failure waits for it.
  return new Promise((resolve, reject) => {
    // The rows that have settled made room, so a source that is only waiting for that is released within the turn.
    const fail = (error: unknown) => (feed.isWaitingForRoom ? setImmediate(reject, error) : reject(error))
    const feed: Feed = new Feed(target, signal, () => setImmediate(() => feed.finish().catch(fail)))
    const abort = () => {
      feed.isAbandoned = true
      // A source that is not stuck is released within this turn.
      setImmediate(() => reject(feed.error ?? signal?.reason))
    }
    signal?.addEventListener('abort', abort)
    pump(feed, rows, signal, onBadRow)
      .finally(() => feed.finish())
      .finally(() => signal?.removeEventListener('abort', abort))
      .then(() => (feed.isAbandoned ? undefined : resolve(feed.appendedRows)), reject)
  })
}

async function pump(
  feed: Feed,
  rows: Source,
  signal: AbortSignal | undefined,
  onBadRow: OnBadRow | undefined,
): Promise<void> {
  if (Symbol.asyncIterator in rows) {
    for await (const row of rows) {
      const pause = feed.push(oneRow, row, onBadRow)
      if (pause) await pause
      if (feed.takeTurn()) await nextTurn()
      if (feed.error || signal?.aborted) return
    }
  } else {
    // `for await` would cost a promise for every row.
    for (const row of rows) {
      const pause = feed.push(oneRow, row, onBadRow)
      if (pause) await pause
      if (feed.takeTurn()) await nextTurn()
      if (feed.error || signal?.aborted) return
    }
  }
}
