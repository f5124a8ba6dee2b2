// A bare JSON.stringify loop: nothing is joined, encoded as UTF-8, compressed or sent.
import { buildPool } from '../shapes.mjs'

const ROWS_PER_CLOCK_READING = 500

function stringifyFor(seconds, { next }) {
  const startMs = performance.now()
  let [rows, length] = [0, 0]
  while (performance.now() - startMs < seconds * 1000) {
    for (let index = 0; index < ROWS_PER_CLOCK_READING; index++) length += JSON.stringify(next()).length
    rows += ROWS_PER_CLOCK_READING
  }
  // The length is returned so that the work cannot be optimised away.
  return { rowsPerSecond: (rows * 1000) / (performance.now() - startMs), length }
}

export default function stringify(options) {
  const { shape = 'sensor', seconds = 0.5, warmUpSeconds = 0.2 } = options
  const pool = buildPool(shape, options)
  stringifyFor(warmUpSeconds, pool)
  return stringifyFor(seconds, pool)
}
