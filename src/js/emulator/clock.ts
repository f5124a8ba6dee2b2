/// <reference lib="es2024.sharedmemory" />
// The real time, by means that fake timers leave alone. A test may fake the usual ones even before this module loads,
// and the client's native code, which cannot be fooled, compares its own clock with ours.
import { PerformanceMark } from 'node:perf_hooks'
import { runInNewContext } from 'node:vm'

/** Each context has a `Date` of its own, and no test can reach this one. */
export const RealDate: DateConstructor = runInNewContext('Date')

// Node's types hide this constructor, which is public.
const Mark = PerformanceMark as unknown as new (name: string) => PerformanceMark

/** What the real `performance.now()` gives. A mark that is only constructed joins no timeline. */
export const elapsedMs = (): number => new Mark('now').startTime

const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(4))

/** Unlike a timer, this wait is kept by the engine. It does not hold the process open. */
export async function delay(delayMs: number): Promise<void> {
  const dueAtMs = elapsedMs() + delayMs
  // The engine rounds to the event loop's milliseconds, so it can wake early.
  for (let leftMs = delayMs; leftMs > 0; leftMs = dueAtMs - elapsedMs()) {
    await Atomics.waitAsync(NEVER_NOTIFIED, 0, 0, Math.ceil(leftMs)).value
  }
}
