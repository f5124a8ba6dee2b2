import * as timers from 'node:timers'

// Taken once, so that a test framework's fake timers cannot stall delivery.
export const { clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } = timers

/** The global `performance` loads a module when it is first used. */
export const nowMs = (): number => process.uptime() * 1000
