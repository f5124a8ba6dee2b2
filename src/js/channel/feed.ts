import { Writable } from 'node:stream'
import { failure, type StreamingIngestError } from '../errors'
import { setImmediate } from '../timers'
import { readWait, Waiters } from '../wait'
import type { Delivery } from './delivery'
import type { Settlement, Tally } from './ledger'

/** A source that is always ready would otherwise hold the event loop until the buffer is full. */
const ROWS_PER_TURN = 2048

/** Follows a long run of rows with one counter instead of a promise each. */
class Feed implements Tally {
  readonly isAwaited = true
  readonly bytes = 128
  appendedRows = 0
  error: StreamingIngestError | undefined
  /** Once the caller has stopped listening, a failure has to be reported some other way. */
  isAbandoned = false
  isWaitingForRoom = false
  #settledRows = 0
  readonly #waiters = new Waiters()

  constructor(
    private readonly target: Delivery,
    private readonly signal?: AbortSignal,
    private readonly onFailure?: (error: Error) => void,
  ) {}

  get isHandled(): boolean {
    return !this.isAbandoned
  }

  /** Gives a promise only when the caller has to wait. */
  push(row: unknown): Promise<void> | undefined {
    const waiting = this.target.appendWhenRoom(row, this, this.signal)
    this.isWaitingForRoom = waiting !== undefined
    return waiting ? waiting.then(() => this.#count()) : this.#count()
  }

  #count(): Promise<void> | undefined {
    if (++this.appendedRows % ROWS_PER_TURN === 0) return new Promise((resolve) => setImmediate(resolve))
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

export async function appendAll(target: Delivery, rows: Source, options?: { signal?: AbortSignal }): Promise<number> {
  const { signal } = readWait({ signal: options?.signal })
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
    pump(feed, rows, signal)
      .finally(() => feed.finish())
      .finally(() => signal?.removeEventListener('abort', abort))
      .then(() => (feed.isAbandoned ? undefined : resolve(feed.appendedRows)), reject)
  })
}

async function pump(feed: Feed, rows: Source, signal: AbortSignal | undefined): Promise<void> {
  if (Symbol.asyncIterator in rows) {
    for await (const row of rows) {
      const pause = feed.push(row)
      if (pause) await pause
      if (feed.error || signal?.aborted) return
    }
  } else {
    // `for await` would cost a promise for every row.
    for (const row of rows) {
      const pause = feed.push(row)
      if (pause) await pause
      if (feed.error || signal?.aborted) return
    }
  }
}

export function createWriteStream(target: Delivery): Writable {
  const destroyed = new AbortController()
  const feed = new Feed(target, destroyed.signal, (error) => stream.destroy(error))
  const stream: Writable = new Writable({
    objectMode: true,
    write(row, _encoding, done) {
      let pause: Promise<void> | undefined
      try {
        pause = feed.push(row)
      } catch (error) {
        return done(error as Error)
      }
      if (pause) pause.then(() => done(), done)
      else done()
    },
    final(done) {
      feed.finish().then(() => done(), done)
    },
    destroy(error, done) {
      feed.isAbandoned = !feed.error
      destroyed.abort()
      done(error)
    },
  })
  return stream
}
