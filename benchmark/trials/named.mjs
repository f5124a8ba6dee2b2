// One Named channel, fed as fast as it takes rows. The rate is what the sink admitted.
import { setImmediate as nextTurn } from 'node:timers/promises'
import { openClient } from '../contestants/snowfeed.mjs'
import { CHANNEL_NAME } from '../server/answers.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'

const ROWS_PER_TURN = 1000
// The first second starts with an unused allowance.
const WARM_UP_MS = 1000

async function feedUntil(endMs, channel, { next }) {
  let offset = 0
  while (performance.now() < endMs) {
    try {
      for (let index = 0; index < ROWS_PER_TURN; index++) channel.appendRow(next(), String(++offset))
      await nextTurn()
    } catch (error) {
      if (error.errorCode !== 'ReceiverSaturated') throw error
      await channel.waitForCapacity()
    }
  }
}

export default async function named(options) {
  const { seconds = 4 } = options
  const [sink, pool] = await Promise.all([startSink(), buildPool('sensor', options)])
  const { channel } = await (await openClient(sink)).openChannel({ name: CHANNEL_NAME })
  // The margin covers the wait for the first request, from which the sink's time counts.
  await feedUntil(performance.now() + WARM_UP_MS + seconds * 1000 + 300, channel, pool)

  const { named: appends } = await sink.counts()
  const fromMs = appends[0].atMs + WARM_UP_MS
  const measured = appends.filter(
    ({ atMs, status }) => status === 200 && atMs >= fromMs && atMs < fromMs + seconds * 1000,
  )
  return {
    bytesPerSecond: measured.reduce((sum, { bytes }) => sum + bytes, 0) / seconds,
    refusals: appends.filter(({ status }) => status === 429).length,
  }
}
