import { timers } from '../core'

/** Waits for the promise, which must not reject, but no longer than `ms`. It says whether the promise came first. */
export function endsWithin(promise: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = timers.setTimeout(resolve, ms, false)
    void promise.then(() => {
      timers.clearTimeout(timer)
      resolve(true)
    })
  })
}

/** A sleep that others can end early. */
export class Sleepers {
  readonly #wakers = new Set<() => void>()

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        this.#wakers.delete(wake)
        timers.clearTimeout(timer)
        resolve()
      }
      const timer = timers.setTimeout(wake, ms)
      this.#wakers.add(wake)
    })
  }

  wakeAll(): void {
    for (const wake of this.#wakers) wake()
  }
}

const WORK_PER_TURN_MS = 4
let turn: { endsAtMs: number; next: Promise<void> } | undefined

/** Gives the next turn of the event loop, once all partitions together have had their share of this one. */
export function nextTurnIfDue(): Promise<void> | undefined {
  turn ??= {
    endsAtMs: timers.nowMs() + WORK_PER_TURN_MS,
    next: new Promise((resolve) =>
      timers.setImmediate(() => {
        turn = undefined
        resolve()
      }),
    ),
  }
  return timers.nowMs() >= turn.endsAtMs ? turn.next : undefined
}
