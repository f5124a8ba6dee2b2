// Process CPU for each row that `appendAll` takes from a source which is always ready.
import { connect } from 'snowfeed'
import { sensorTable } from '../contestants/snowfeed.mjs'
import { cpuPerRow } from '../cpu.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'

const ROWS_PER_CLOCK_READING = 1000

function* rowsFor(seconds, { next }) {
  for (const endMs = performance.now() + seconds * 1000; performance.now() < endMs; ) {
    for (let index = 0; index < ROWS_PER_CLOCK_READING; index++) yield next()
  }
}

export default async function appendAll(options) {
  const { shape = 'sensor', isDeclared, seconds = 1, warmUpSeconds = 0.4 } = options
  const [sink, pool] = await Promise.all([startSink(), buildPool(shape, options)])
  const channel = connect({ properties: sink.properties, maxInFlightRequests: 8 }).table(
    sensorTable('DB.PUBLIC.EVENTS', isDeclared),
  )
  await channel.appendAll(rowsFor(warmUpSeconds, pool))
  return cpuPerRow(() => channel.appendAll(rowsFor(seconds, pool)))
}
