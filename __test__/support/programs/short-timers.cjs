// Preloaded into a program. Those of snowfeed's timers that are set for 5 s or more run twenty times as fast.
const timers = require('node:timers')

const { setTimeout: realSetTimeout } = timers
timers.setTimeout = (callback, ms, ...rest) => realSetTimeout(callback, ms >= 5000 ? ms / 20 : ms, ...rest)
