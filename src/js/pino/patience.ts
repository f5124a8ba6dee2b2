// While the transport waits for room, lines pile up in the application, which never waits. So each wait has an end.

/** At exit pino waits for up to two pieces of text at once, and throws if that takes 10 s. */
const WAIT_FOR_PIECE_MS = 3000
/** A link that is always too slow ends every wait in time, and still lets the pile grow. */
const LONGEST_BEHIND_MS = 30_000
/** With room for this long, the transport has caught up. */
const CAUGHT_UP_MS = 1000
/** A refused append costs as much as thirty lines, so the lines that come just after one are dropped untried. */
const RETRY_MS = 10

/** Decides how long a line may wait for room. Time is an argument, in milliseconds. */
export class Patience {
  /** No wait goes past this. */
  endsAt = Infinity
  #pieceEndsAt = 0
  #behindSince = 0
  #lastFullAt = -Infinity
  #hasRunOut = false

  startPiece(now: number): void {
    this.#pieceEndsAt = now + WAIT_FOR_PIECE_MS
  }

  isDropping(now: number): boolean {
    return this.#hasRunOut && now < this.#lastFullAt + RETRY_MS
  }

  /** The buffer is full. Once this gives zero, it does so until the transport has caught up. */
  waitMs(now: number): number {
    if (now > this.#lastFullAt + CAUGHT_UP_MS) [this.#behindSince, this.#hasRunOut] = [now, false]
    this.#lastFullAt = now
    const left = Math.min(this.#pieceEndsAt, this.#behindSince + LONGEST_BEHIND_MS, this.endsAt) - now
    this.#hasRunOut ||= left < 1
    return this.#hasRunOut ? 0 : left
  }

  /** The time spent waiting was no time with room. */
  endWait(now: number): void {
    this.#lastFullAt = now
  }
}
