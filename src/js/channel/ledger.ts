import type { StreamingIngestError } from '../errors'

/**
 * A promise's `resolve`, which also rejects if it is given a thenable that does. Keeping no `reject` halves the
 * functions that the collector must carry for every pending row.
 */
export type Resolve = (result?: PromiseLike<void>) => void

/** Follows several rows, which may get their outcomes at different times. */
export interface Tally {
  /** Whether the program waits for the rows, and so must stay alive even while they are safe on disk. */
  readonly isAwaited: boolean
  /** What an append with this tally keeps in memory. */
  readonly bytes: number
  /** What the token of a fan-out's append keeps in memory besides. */
  readonly tokenBytes?: number
  /** Whether a failure would reach the program by itself, without a flush. */
  readonly isHandled?: boolean
  /** Says whether anyone will hear of a failure. `start` is the channel's number for the first of these rows. */
  settle(rows: number, settlement: Settlement, start: number): boolean
}

export type Listener = Resolve | Tally | undefined

/** What an append costs besides its rows and its token: its entry in a ledger, and any promise with its resolver. */
export function listenerBytes(listener: Listener): number {
  return listener === undefined ? 128 : typeof listener === 'function' ? 256 : listener.bytes
}

/** One outcome on its way through a ledger. */
export interface Settlement {
  readonly error: StreamingIngestError | undefined
  readonly requestId: string | null
  readonly hasErrorHandler: boolean
  /** The request's own, or that of an earlier request of an append that it completes, whichever is higher. */
  retryCount: number
  /** The tokens that the handler gets. */
  readonly tokens: unknown[]
  handledRows: number
}

const ENTRIES_PER_PAGE = 1024

/** The rows of a tally, from its entry's start. */
class Span {
  constructor(
    readonly tally: Tally,
    public end: number,
    public pendingRows: number,
  ) {}
}

/** An entry is the same index in each of the three arrays. One that is settled has neither listener nor token. */
class Page {
  readonly starts: number[] = []
  readonly listeners: (Resolve | Span | undefined)[] = []
  readonly tokens: unknown[] = []
  pendingEntries = 0

  /** A few rows that stay pending for long must not keep a whole page, which the budget does not pay for. */
  dropSettled(): void {
    const { starts, listeners, tokens } = this
    if (starts.length < 4 * this.pendingEntries + 16) return
    let kept = 0
    for (let index = 0; index < starts.length; index++) {
      if (listeners[index] === undefined && tokens[index] == null) continue
      starts[kept] = starts[index] as number
      listeners[kept] = listeners[index]
      tokens[kept++] = tokens[index]
    }
    starts.length = listeners.length = tokens.length = kept
  }
}

/** Who listens to which rows. Rows that nobody listens to take no room, and settling takes time only for those that do. */
export class Ledger {
  /** How many pending entries the program waits for. */
  awaitedEntries = 0
  readonly #pages: Page[] = []
  #lastSpan: Span | undefined

  get isEmpty(): boolean {
    return this.#pages.length === 0
  }

  /** Rows must come in order. */
  addRow(row: number, listener: Resolve | Span | undefined, token: unknown): void {
    let page = this.#pages[this.#pages.length - 1]
    if (page === undefined || page.starts.length === ENTRIES_PER_PAGE) {
      page = new Page()
      this.#pages.push(page)
    }
    page.starts.push(row)
    page.listeners.push(listener)
    if (token != null) page.tokens[page.starts.length - 1] = token
    page.pendingEntries++
    if (typeof listener === 'function') this.awaitedEntries++
  }

  addRows(start: number, rows: number, tally: Tally): void {
    const last = this.#lastSpan
    if (last?.tally === tally && last.end === start && last.pendingRows > 0) {
      last.end += rows
      last.pendingRows += rows
      return
    }
    this.#lastSpan = new Span(tally, start + rows, rows)
    this.addRow(start, this.#lastSpan, undefined)
    if (tally.isAwaited) this.awaitedEntries++
  }

  /**
   * Tells at most `mostEntries` listeners, and gives the row to go on from, which is `end` once all have been told.
   * No row may be settled twice, except by a last call that covers them all.
   */
  settle(start: number, end: number, settlement: Settlement, mostEntries: number): number {
    const pages = this.#pages
    if (pages.length === 0) return end
    let entriesLeft = mostEntries
    const result = settlement.error && rejection(settlement.error)
    let at = lastAtOrBefore(start, pages.length, (index) => (pages[index] as Page).starts[0] as number)
    for (let page = pages[at]; page !== undefined && (page.starts[0] as number) < end; page = pages[at]) {
      const { starts, listeners, tokens } = page
      let index = lastAtOrBefore(start, starts.length, (entry) => starts[entry] as number)
      for (; index < starts.length && (starts[index] as number) < end; index++) {
        const listener = listeners[index]
        const token = tokens[index]
        if (listener === undefined && token == null) continue
        if (entriesLeft-- === 0) return starts[index] as number
        if (typeof listener === 'object') {
          if (!this.#settleSpan(listener, Math.max(start, starts[index] as number), end, settlement)) continue
        } else {
          if ((starts[index] as number) < start) continue
          if (token != null) settlement.tokens.push(token)
          if (listener !== undefined || settlement.hasErrorHandler) settlement.handledRows++
          if (listener !== undefined) this.awaitedEntries--
          listener?.(result)
        }
        listeners[index] = undefined
        if (token != null) tokens[index] = undefined
        page.pendingEntries--
      }
      if (page.pendingEntries === 0) pages.splice(at, 1)
      else if (++at < pages.length || starts.length === ENTRIES_PER_PAGE) page.dropSettled()
    }
    return end
  }

  /** Says whether that ended the span. */
  #settleSpan(span: Span, start: number, end: number, settlement: Settlement): boolean {
    const rows = Math.min(Math.min(end, span.end) - start, span.pendingRows)
    if (rows <= 0) return false
    span.pendingRows -= rows
    const isOver = span.pendingRows === 0
    if (isOver && span.tally.isAwaited) this.awaitedEntries--
    if (isOver && span === this.#lastSpan) this.#lastSpan = undefined
    if (span.tally.settle(rows, settlement, start)) settlement.handledRows += rows
    return isOver
  }
}

/** Gives the last index whose start is at most `row`, or zero. */
function lastAtOrBefore(row: number, length: number, startAt: (index: number) => number): number {
  let [low, high] = [0, length - 1]
  while (low < high) {
    const middle = (low + high + 1) >> 1
    if (startAt(middle) <= row) low = middle
    else high = middle - 1
  }
  return low
}

export function rejection(error: Error): PromiseLike<void> {
  // biome-ignore lint/suspicious/noThenProperty: a thenable is the point; see `Resolve`.
  return { then: (_: unknown, reject: (error: Error) => void) => reject(error) } as PromiseLike<void>
}

let lastResolve: Resolve | undefined
const keepResolve = (resolve: Resolve) => {
  lastResolve = resolve
}

/** With `takeResolve`, this makes a promise without allocating a closure for its executor. */
export function newPromise(): Promise<void> {
  return new Promise<void>(keepResolve)
}

/** It keeps nothing, because a promise holds the `AsyncLocalStorage` stores of the call that made it. */
export function takeResolve(): Resolve | undefined {
  const resolve = lastResolve
  lastResolve = undefined
  return resolve
}
