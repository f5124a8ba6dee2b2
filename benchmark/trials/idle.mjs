// The time to acknowledge one row on a channel with nothing else to do, over TLS.
import { setTimeout as delay } from 'node:timers/promises'
import { connect } from '../contestants/snowfeed.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'
import { median } from '../statistics.mjs'

// Longer than snowfeed's linger, so that no row rides on the one before.
const IDLE_MS = 60

export default async function idle({ samples = 11 }) {
  const sink = await startSink({ tls: true })
  const { next } = buildPool('sensor', { poolBytes: 100_000 })
  const roundTripMs = await sink.measureRoundTrip()
  const { append } = await connect(sink)
  await append(next())
  const times = []
  while (times.length < samples) {
    await delay(IDLE_MS)
    const startMs = performance.now()
    await append(next())
    times.push(performance.now() - startMs)
  }
  return { acknowledgementMs: median(times), excessMs: median(times) - roundTripMs, roundTripMs }
}
