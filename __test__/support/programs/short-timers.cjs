// Preloaded into a program. snowfeed's intervals then tick twenty times as fast.
const timers = require('node:timers')

const { setInterval: realSetInterval } = timers
timers.setInterval = (callback, ms, ...rest) => realSetInterval(callback, ms / 20, ...rest)
