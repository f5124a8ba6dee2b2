import type { StreamingIngestError } from '../errors'

/**
 * Hears about a row. A function is a promise's `resolve`, which also rejects if it is given a thenable that does.
 * Keeping no `reject` halves the functions that the collector must carry for every pending row.
 */
export type Listener = ((result?: PromiseLike<void>) => void) | Tally | undefined

/** Follows several rows. */
export interface Tally {
  settle(error: StreamingIngestError | undefined, settled: Settled): void
}

/** What one report means for the channel's handlers. */
export interface Settled {
  tokens: unknown[]
  /** The request's own, or that of an earlier request of an append that it completes, whichever is higher. */
  retryCount: number
  /** Failed rows that no promise reports. */
  rowsWithTokenOnly: number
  rowsUnheard: number
}

/** The rows of one request. */
export interface Span {
  start: number
  end: number
  retryCount: number
}

/** The rows of one chunk. */
export class Page {
  readonly listeners: Listener[] = []
  readonly tokens: unknown[] = []
  settledRows = 0

  constructor(readonly start: number) {}

  get end(): number {
    return this.start + this.listeners.length
  }
}

/** Who waits for which row. Rows are numbered from zero, in the order in which Rust receives them. */
export class Ledger {
  /** The page being written. Pages with unsettled rows are in `#pages`, oldest first. */
  open = new Page(0)
  readonly #pages: Page[] = []

  get pendingRows(): number {
    return this.#pages.reduce((sum, page) => sum + page.listeners.length - page.settledRows, this.open.listeners.length)
  }

  /** Every row before this one is settled. It moves a page at a time. */
  get settledBefore(): number {
    return (this.#pages[0] ?? this.open).start
  }

  turnPage(): void {
    this.#pages.push(this.open)
    this.open = new Page(this.open.end)
  }

  /** Settles the rows from `start` up to `end` that are still pending. */
  settle({ start, end, retryCount }: Span, error: StreamingIngestError | undefined, wantsTokens: boolean): Settled {
    const settled: Settled = { tokens: [], retryCount, rowsWithTokenOnly: 0, rowsUnheard: 0 }
    const result = error && rejection(error)
    for (let at = 0; at < this.#pages.length; at++) {
      const page = this.#pages[at] as Page
      if (page.start >= end) break
      const { listeners, tokens } = page
      const last = Math.min(end - page.start, listeners.length)
      for (let index = Math.max(start - page.start, 0); index < last; index++) {
        const listener = listeners[index]
        if (listener === SETTLED) continue
        const token = tokens[index]
        listeners[index] = SETTLED
        page.settledRows++
        if (wantsTokens && token != null) settled.tokens.push(token)
        if (typeof listener === 'function') listener(result)
        else if (listener !== undefined) listener.settle(error, settled)
        else if (token != null) settled.rowsWithTokenOnly++
        else settled.rowsUnheard++
      }
      if (page.settledRows === listeners.length) this.#pages.splice(at--, 1)
    }
    return settled
  }
}

const SETTLED: Tally = { settle() {} }

export function rejection(error: Error): PromiseLike<void> {
  // biome-ignore lint/suspicious/noThenProperty: a thenable is the point; see `Listener`.
  return { then: (_: unknown, reject: (error: Error) => void) => reject(error) } as PromiseLike<void>
}

let lastResolve: Listener
const keepResolve = (resolve: (result?: PromiseLike<void>) => void) => {
  lastResolve = resolve
}

/** With `takeResolve`, makes a promise without allocating a closure for its executor. */
export function newPromise(): Promise<void> {
  return new Promise<void>(keepResolve)
}

export function takeResolve(): Listener {
  return lastResolve
}
