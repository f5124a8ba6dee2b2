import * as timers from 'node:timers'

// Taken once, so that a test framework's fake timers cannot stall delivery.
export const { clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } = timers
