// Time inside the append calls: encoding, the promise, and handing the last partial batch over too.
import { connect } from '../contestants/snowfeed.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'

const BURST_ROWS = 10_000

function appendBurst({ append, flush }, { next }) {
  const promises = new Array(BURST_ROWS)
  for (let index = 0; index < BURST_ROWS; index++) promises[index] = append(next())
  flush()
  return promises
}

async function appendFor(seconds, producer, pool) {
  const endMs = performance.now() + seconds * 1000
  let [rows, appendingMs] = [0, 0]
  while (performance.now() < endMs) {
    const startMs = performance.now()
    const promises = appendBurst(producer, pool)
    appendingMs += performance.now() - startMs
    rows += BURST_ROWS
    await Promise.all(promises)
  }
  return { usPerRow: (appendingMs * 1000) / rows }
}

export default async function appendTime(options) {
  const { shape = 'sensor', seconds = 0.8, warmUpSeconds = 0.4 } = options
  const [sink, pool] = await Promise.all([startSink(), buildPool(shape, options)])
  const producer = await connect(sink)
  await appendFor(warmUpSeconds, producer, pool)
  return appendFor(seconds, producer, pool)
}
