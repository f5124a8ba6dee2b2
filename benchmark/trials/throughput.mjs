// Acknowledged rows a second with a window of outstanding rows, and what each row costs.
import { connect } from '../contestants/index.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'
import { keepWindowFull } from '../window.mjs'

const SENSOR_WINDOW_ROWS = 50_000
const WINDOW_BYTES = 16_000_000

export default async function throughput(options) {
  const { contestant = 'snowfeed', shape = 'sensor', seconds = 1, warmUpSeconds = 0.4, rows, tls } = options
  const [sink, pool] = await Promise.all([startSink({ tls }), buildPool(shape, options)])
  const outstanding =
    options.outstanding ?? (shape === 'sensor' ? SENSOR_WINDOW_ROWS : Math.round(WINDOW_BYTES / pool.rowBytes))
  const roundTripMs = options.probe ? await sink.measureRoundTrip() : undefined
  const producer = await connect(contestant, sink)

  await keepWindowFull(producer, pool, { outstanding, seconds: warmUpSeconds })
  const before = await sink.counts()
  const result = await keepWindowFull(producer, pool, rows ? { outstanding, rows } : { outstanding, seconds })
  const after = await sink.counts()
  await producer.close()
  return {
    ...result,
    roundTripMs,
    requests: after.kinds.length - before.kinds.length,
    wireFraction: (after.wireBytes - before.wireBytes) / (result.rows * pool.rowBytes),
    peakRssMb: (process.resourceUsage().maxRSS * 1024) / 1e6,
  }
}
