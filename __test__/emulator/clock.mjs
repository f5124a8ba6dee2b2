// A fake clock cannot hold the emulator back, so the tests of its exact limits also replace the real one.
import { PerformanceMark } from 'node:perf_hooks'

/** Until the test ends, `elapsedMs` gives the emulator its `performance.now()`. */
export function steerElapsedTime(t, elapsedMs) {
  t.mock.method(performance, 'now', elapsedMs)
  Object.defineProperty(PerformanceMark.prototype, 'startTime', { get: elapsedMs, configurable: true })
  t.after(() => delete PerformanceMark.prototype.startTime)
}
