// A clock that a test can move on. It has to load before the library, which takes its timers once.
import timers from 'node:timers'

const LONG_MS = 30_000
const [{ uptime }, { setTimeout, clearTimeout }] = [process, timers]
const longTimers = new Map()
let skippedMs = 0

process.uptime = () => uptime() + skippedMs / 1000

timers.setTimeout = (callback, ms, ...args) => {
  const timer = setTimeout(callback, ms, ...args)
  if (ms >= LONG_MS) longTimers.set(timer, { dueMs: process.uptime() * 1000 + ms, fire: () => callback(...args) })
  return timer
}

timers.clearTimeout = (timer) => {
  longTimers.delete(timer)
  clearTimeout(timer)
}

/** Short timers keep to real time. */
export function skip(ms) {
  skippedMs += ms
  for (const [timer, { dueMs, fire }] of longTimers) {
    if (dueMs > process.uptime() * 1000) continue
    timers.clearTimeout(timer)
    fire()
  }
}
