// The longest block of the event loop while a backlog settles. Its rows came one in each turn, each with a promise.
// With `fails`, each has a token instead, and a close gives them all to an error handler.
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as delay } from 'node:timers/promises'
import { openClient } from '../contestants/snowfeed.mjs'
import { CHANNEL_NAME } from '../server/answers.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'
import { oncePerTurn } from '../turns.mjs'

const RESOLUTION_MS = 1
const ROOM_FOR_THE_BACKLOG = 256 * 2 ** 20

export default async function settle(options) {
  const { rows = 350_000, isNamed, fails } = options
  const [sink, { next }] = await Promise.all([startSink(), buildPool('sensor', options)])
  const client = await openClient(sink, { maxBufferedBytes: ROOM_FOR_THE_BACKLOG })
  const channel = isNamed
    ? (await client.openChannel({ name: CHANNEL_NAME })).channel
    : await client.getElasticChannel()
  let [appended, settled] = [0, 0]
  const onSettled = () => settled++
  const append = fails
    ? () => channel.appendRow(next(), ++appended)
    : () => channel.appendRowWithWait(next(), isNamed ? String(++appended) : undefined).then(onSettled)
  if (fails) channel.setErrorHandler((detail) => (settled += detail.rows.length))

  await sink.stall(true)
  await oncePerTurn(append, { turns: rows })
  const histogram = monitorEventLoopDelay({ resolution: RESOLUTION_MS })
  histogram.enable()
  await delay(10 * RESOLUTION_MS)
  const startMs = performance.now()
  if (!fails) await sink.stall(false)
  await client.close({ waitForFlush: !fails })
  const settleMs = performance.now() - startMs
  await delay(10 * RESOLUTION_MS)
  if (settled !== rows) throw new Error(`Only ${settled} of ${rows} rows settled.`)
  // The histogram counts from one tick of its timer to the next, so this is up to one tick more than the block.
  return { longestBlockMs: histogram.max / 1e6, settleMs }
}
