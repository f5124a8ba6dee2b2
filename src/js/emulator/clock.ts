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
export const elapsedMs = (): number => Math.max(realElapsedMs(), performance.now())

/** The time by which things expire: `Date.now()`, unless a test holds that back. */
export const latestNowMs = (): number => Math.max(RealDate.now(), Date.now())

const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(4))
/** A real timer rounds to the event loop's milliseconds, so it can fire this much early. */
const ROUNDING_MS = 2

/** Calls `action` once the time has really passed, or once a test has moved its fake timers that far. It holds no process open. */
export function after(delayMs: number, action: () => void): void {
  const dueAtMs = realElapsedMs() + delayMs
  const leftMs = () => dueAtMs - realElapsedMs()
  let isDone = false
  const finish = () => {
    if (isDone) return
    isDone = true
    action()
  }
  setTimeout(() => leftMs() > ROUNDING_MS && finish(), Math.min(delayMs, MAX_DELAY_MS)).unref?.()
  void waitOnEngine(leftMs).then(finish)
}

/** Unlike a timer, this wait cannot be faked. */
async function waitOnEngine(leftMs: () => number): Promise<void> {
  for (let left = leftMs(); left > 0; left = leftMs()) {
    await Atomics.waitAsync(NEVER_NOTIFIED, 0, 0, Math.ceil(left)).value
  }
}

export async function delay(delayMs: number): Promise<void> {
  if (delayMs > 0) await new Promise<void>((resolve) => after(delayMs, resolve))
}
