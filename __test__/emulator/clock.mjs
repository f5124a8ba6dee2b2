// The emulator ignores fake timers, so the tests of its expiries and limits reach for the clocks that it does read.
import { createRequire } from 'node:module'
import { PerformanceMark } from 'node:perf_hooks'
import vm from 'node:vm'

/** Until the test ends, `elapsedMs` gives the emulator its `performance.now()`. */
export function steerElapsedTime(t, elapsedMs) {
  Object.defineProperty(PerformanceMark.prototype, 'startTime', { get: elapsedMs, configurable: true })
  t.after(() => delete PerformanceMark.prototype.startTime)
}

/** Starts a fresh copy of the emulator, and gives the `Date` that it took. */
export async function startWithClock(t) {
  const require = createRequire(import.meta.url)
  delete require.cache[require.resolve('snowfeed/emulator')]
  const { mock } = t.mock.method(vm, 'runInNewContext')
  const emulator = await require('snowfeed/emulator').startEmulator()
  t.after(() => emulator.close())
  return { emulator, clock: mock.calls[0].result }
}
