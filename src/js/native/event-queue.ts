import { detached } from '../context'
import { nowMs, setImmediate } from '../timers'
import type { NativeEvent } from './messages'

/** The work that an event causes. It yields after each slice of listeners, so that a large one can be spread out. */
export type Slices<Result = void> = Generator<void, Result, void>

/** Between slices the callers' own code runs, and the clock is read. */
export const LISTENERS_PER_SLICE = 128
const [MS_PER_TURN, MOST_MS_PER_TURN] = [1, 4]
/** A queue with a backlog may run for this share of the time that the rest of the program took since its last turn. */
const SHARE_OF_A_BUSY_LOOP = 1 / 4

export interface EventSource {
  take(): string[]
  dispatch(event: NativeEvent): Slices | undefined
  afterEvents(): void
}

/** Works off the events from Rust in order, for 1 to 4 ms in each turn of the event loop, however many rows they settle. */
export class EventQueue {
  #events: string[] = []
  #nextEvent = 0
  #work: Slices | undefined
  /** A report that did not fit the last slice. */
  #report: NativeEvent | undefined
  #isInSlice = false
  #isTurnScheduled = false
  #behindSinceMs: number | undefined
  /** How many more rows have been appended than reported, since the queue was last empty. */
  #rowsAhead = 0

  constructor(private readonly source: EventSource) {}

  /** Node would run Rust's callback again and again, ahead of timers and I/O, for as long as events kept coming. */
  scheduleTurn(): void {
    if (this.#isTurnScheduled) return
    this.#isTurnScheduled = true
    setImmediate(this.#turn)
  }

  readonly #turn = async () => {
    this.#isTurnScheduled = false
    const startMs = nowMs()
    const shareMs = (startMs - (this.#behindSinceMs ?? startMs)) * SHARE_OF_A_BUSY_LOOP
    const endMs = startMs + Math.min(Math.max(shareMs, MS_PER_TURN), MOST_MS_PER_TURN)
    this.#behindSinceMs = undefined
    this.#take()
    while (this.#runSlice()) {
      await undefined
      const atMs = nowMs()
      if (atMs < endMs) continue
      this.#behindSinceMs = atMs
      this.scheduleTurn()
      break
    }
    this.source.afterEvents()
  }

  /** Works off everything, at once. */
  drain(): void {
    detached(() => {
      this.#take()
      while (this.#runSlice());
      this.source.afterEvents()
    })
  }

  /**
   * Rust refunds a row's charge before its listener has been told. A loop of awaits takes no events, and a program can
   * append faster than a turn settles, so once it is `mostRows` ahead, everything is settled before it goes on.
   */
  keepUpWith(appendedRows: number, mostRows: number): void {
    this.#rowsAhead += appendedRows
    if (this.#rowsAhead < mostRows) return
    this.#rowsAhead = 0
    Promise.resolve().then(() => this.drain())
  }

  #take(): void {
    const taken = this.source.take()
    if (taken.length === 0) return
    this.#events = this.#nextEvent === this.#events.length ? taken : this.#events.slice(this.#nextEvent).concat(taken)
    this.#nextEvent = 0
  }

  /** Says whether there is more to do. A handler that causes a drain leaves the work to the slice that called it. */
  #runSlice(): boolean {
    if (this.#isInSlice) return false
    this.#isInSlice = true
    try {
      return this.#dispatchSome()
    } finally {
      this.#isInSlice = false
    }
  }

  #dispatchSome(): boolean {
    for (let rows = 0; ; ) {
      if (this.#work?.next().done === false) return true
      this.#work = undefined
      const event = this.#report ?? this.#parseNext()
      this.#report = undefined
      if (event === undefined) break
      if (event.type === 'report') {
        if (rows >= LISTENERS_PER_SLICE) {
          this.#report = event
          return true
        }
        const reported = event.report.end - event.report.start
        rows += reported
        this.#rowsAhead = Math.max(0, this.#rowsAhead - reported)
      }
      this.#work = this.source.dispatch(event)
    }
    this.#rowsAhead = 0
    return false
  }

  #parseNext(): NativeEvent | undefined {
    return this.#nextEvent < this.#events.length ? JSON.parse(this.#events[this.#nextEvent++] as string) : undefined
  }
}
