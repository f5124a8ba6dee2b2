import { setTimeout as delay } from 'node:timers/promises'

/** `npm run test:node -- --full` sets it, and so does CI. */
export const IS_FULL = process.env.FULL_TESTS === '1'

/** The size of a load, or the number of rounds: `quick` in an ordinary run, and `full` in a full one. */
export const sized = (quick, full) => (IS_FULL ? full : quick)

/** Paces a loop that goes on for a set time. In a full run, the loop goes as fast as it can. */
export const breathe = () => (IS_FULL ? undefined : delay(10))

/** For bulky rows in a test that is not about compression, because the emulator decodes zstd in JavaScript. */
export const CHEAP_BODIES = sized({ compression: 'none' }, {})
