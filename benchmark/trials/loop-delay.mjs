// Event-loop delay while a 1 ms timer appends rows at a steady pace. At a pace of 0, the timer runs alone.
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as delay } from 'node:timers/promises'
import { connect } from '../contestants/snowfeed.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'

export default async function loopDelay(options) {
  const { pace = 100_000, seconds = 1.5, warmUpSeconds = 0.4 } = options
  const [sink, { next }] = await Promise.all([startSink(), buildPool('sensor', options)])
  const { append } = await connect(sink)
  let [sent, acknowledged] = [0, 0]
  const onAcknowledged = () => acknowledged++
  const startMs = performance.now()
  setInterval(() => {
    const due = ((performance.now() - startMs) * pace) / 1000
    for (; sent < due; sent++) append(next()).then(onAcknowledged)
  }, 1)

  await delay(warmUpSeconds * 1000)
  const histogram = monitorEventLoopDelay({ resolution: 1 })
  const [warmMs, warmRows] = [performance.now(), acknowledged]
  histogram.enable()
  await delay(seconds * 1000)
  return {
    p99Ms: histogram.percentile(99) / 1e6,
    maxMs: histogram.max / 1e6,
    rowsPerSecond: ((acknowledged - warmRows) * 1000) / (performance.now() - warmMs),
  }
}
