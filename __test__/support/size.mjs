/** `npm run test:node -- --full` sets it, and so does CI. */
export const IS_FULL = process.env.FULL_TESTS === '1'

/** The size of a load, or the number of rounds: `quick` in an ordinary run, and `full` in a full one. */
export const sized = (quick, full) => (IS_FULL ? full : quick)
