/// <reference lib="es2024.sharedmemory" />
// Advancing fake timers speeds the emulator up, but freezing or rewinding them must not stall it, because the client's
// native code keeps to the real clock. A test may install them even before this module loads.
import { PerformanceMark } from 'node:perf_hooks'
import { runInNewContext } from 'node:vm'
import { MAX_DELAY_MS } from './delay'

/** Each context has a `Date` of its own, and no test can reach this one. */
export const RealDate: DateConstructor = runInNewContext('Date')

// Node's types hide this constructor, which is public.
const Mark = PerformanceMark as unknown as new (name: string) => PerformanceMark

/** Reads the real clock. Unlike `performance.mark`, the constructor records nothing. */
const realElapsedMs = (): number => new Mark('now').startTime

/** `performance.now()`, unless a test holds that back. */
const elapsedMs = (): number => Math.max(realElapsedMs(), performance.now())

/** A reading of both clocks. `elapsedMs` alone goes back when a test removes a fake clock that it had advanced. */
export interface Instant {
  realMs: number
  elapsedMs: number
}

export const now = (): Instant => ({ realMs: realElapsedMs(), elapsedMs: elapsedMs() })

export const msBetween = (from: Instant, to: Instant): number =>
  Math.max(to.realMs - from.realMs, to.elapsedMs - from.elapsedMs)

/** The time by which things expire: `Date.now()`, unless a test holds that back. */
export const latestNowMs = (): number => Math.max(RealDate.now(), Date.now())

const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(4))
/** A real timer rounds to the event loop's milliseconds, so it can fire this much early. */
const ROUNDING_MS = 2

/**
 * Calls `action` once the time has really passed, or once a test has moved its fake timers that far. It holds no
 * process open. Gives a function that cancels the call.
 */
export function after(delayMs: number, action: (() => void) | undefined): () => void {
  const dueAtMs = realElapsedMs() + delayMs
  const leftMs = () => dueAtMs - realElapsedMs()
  // The waits run on, since a timer may be a fake that is no longer installed. Only `action` keeps much alive.
  const cancel = () => {
    action = undefined
  }
  const finish = () => {
    const due = action
    cancel()
    due?.()
  }
  setTimeout(() => leftMs() > ROUNDING_MS && finish(), Math.min(delayMs, MAX_DELAY_MS)).unref?.()
  void waitOnEngine(leftMs).then(finish)
  return cancel
}

/** Unlike a timer, this wait cannot be faked. */
async function waitOnEngine(leftMs: () => number): Promise<void> {
  for (let left = leftMs(); left > 0; left = leftMs()) {
    await Atomics.waitAsync(NEVER_NOTIFIED, 0, 0, Math.ceil(left)).value
  }
}
