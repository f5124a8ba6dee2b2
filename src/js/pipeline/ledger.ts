import type { StreamingIngestError } from '../errors'

/**
 * Hears about a row. A function is a promise's `resolve`, which also rejects if it is given a thenable that does.
 * Keeping no `reject` halves the functions that the collector must carry for every pending row.
 */
export type Listener = ((result?: PromiseLike<void>) => void) | Tally | undefined

/** Follows several rows. */
export interface Tally {
  /** Set if only a handler could hear of the rows: to the token that it would be given. */
  readonly handlersOnly?: { token: unknown } | undefined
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
  rows: number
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
  #settledRows = 0

  get pendingRows(): number {
    return this.open.end - this.#settledRows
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
  settle({ start, end, retryCount }: Span, error: StreamingIngestError | undefined): Settled {
    const settled: Settled = { tokens: [], retryCount, rowsWithTokenOnly: 0, rowsUnheard: 0, rows: 0 }
    const result = error && rejection(error)
    this.#eachPage(start, end, (page, first, last) => {
      const { listeners, tokens } = page
      for (let index = first; index < last; index++) {
        const listener = listeners[index]
        if (listener === SETTLED) continue
        const token = tokens[index]
        listeners[index] = SETTLED
        page.settledRows++
        settled.rows++
        if (token != null && token !== UNTIL_SPOOLED) settled.tokens.push(token)
        if (typeof listener === 'function') listener(result)
        else if (listener !== undefined) listener.settle(error, settled)
        else if (token != null) settled.rowsWithTokenOnly++
        else settled.rowsUnheard++
      }
    })
    return settled
  }

  /** Settles the rows that waited only for the disk, and forgets those that nothing waits for. */
  spooled({ start, end }: { start: number; end: number }, hasHandlers: boolean): void {
    this.#eachPage(start, end, (page, first, last) => {
      const { listeners, tokens } = page
      for (let index = first; index < last; index++) {
        const listener = listeners[index]
        if (typeof listener === 'function') {
          if (tokens[index] !== UNTIL_SPOOLED) continue
          listener()
        } else if (listener && !listener.handlersOnly) continue
        else if (hasHandlers && (listener?.handlersOnly?.token ?? tokens[index]) != null) continue
        listeners[index] = SETTLED
        tokens[index] = undefined
        page.settledRows++
      }
    })
  }

  #eachPage(start: number, end: number, visit: (page: Page, first: number, last: number) => void): void {
    for (let at = this.#firstPageAfter(start); at < this.#pages.length; at++) {
      const page = this.#pages[at] as Page
      if (page.start >= end) break
      const before = page.settledRows
      visit(page, Math.max(start - page.start, 0), Math.min(end, page.end) - page.start)
      this.#settledRows += page.settledRows - before
      if (page.settledRows === page.listeners.length) this.#pages.splice(at--, 1)
    }
  }

  /** A long outage can leave very many pages, so this is a binary search. */
  #firstPageAfter(row: number): number {
    let [low, high] = [0, this.#pages.length]
    while (low < high) {
      const middle = (low + high) >> 1
      if ((this.#pages[middle] as Page).end <= row) low = middle + 1
      else high = middle
    }
    return low
  }
}

/** In place of a token: the row's promise is for its write to the spool. */
export const UNTIL_SPOOLED = Symbol('until spooled')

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
