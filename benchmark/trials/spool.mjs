// Rows synced to the spool a second, with a window of outstanding rows, and how far sending fell behind.
import { openClient } from '../contestants/snowfeed.mjs'
import { directoryOnDisk } from '../disk.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'
import { keepWindowFull } from '../window.mjs'

export default async function spool(options) {
  const { shape = 'sensor', outstanding = 10_000, seconds = 1, warmUpSeconds = 0.4 } = options
  const [sink, pool] = await Promise.all([startSink(), buildPool(shape, options)])
  const client = await openClient(sink, { spool: { dir: directoryOnDisk() } })
  const channel = await client.getElasticChannel()
  const producer = { append: (row) => channel.appendRowToSpool(row) }

  await keepWindowFull(producer, pool, { outstanding, seconds: warmUpSeconds })
  await channel.waitForFlush()
  const startMs = performance.now()
  const result = await keepWindowFull(producer, pool, { outstanding, seconds })
  const syncedMs = performance.now()
  await channel.waitForFlush()
  const sentMs = performance.now()
  await client.close()
  return { ...result, lagMs: sentMs - syncedMs, sentRowsPerSecond: (result.rows * 1000) / (sentMs - startMs) }
}
