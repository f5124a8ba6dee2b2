// The memory that a new client takes to send a backlog which another process left in the spool.
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { openClient } from '../contestants/snowfeed.mjs'
import { bytesOnDisk, directoryOnDisk } from '../disk.mjs'
import { startSink } from '../server/start.mjs'

const TRIAL = fileURLToPath(new URL('../trial.mjs', import.meta.url))
const SAMPLE_EVERY_MS = 2

function leaveBacklog(options, backlogBytes) {
  const env = { ...process.env, SS_LOG_LEVEL: 'error', CLIENT_OPTIONS: JSON.stringify(options) }
  return JSON.parse(execFileSync(process.execPath, [TRIAL, 'backlog', `backlogBytes=${backlogBytes}`], { env }))
}

export default async function drain({ backlogBytes = 2 ** 30, maxBufferedBytes = 64 * 2 ** 20 }) {
  const sink = await startSink()
  const spool = { dir: directoryOnDisk(), maxBytes: backlogBytes + 2 ** 30 }
  await sink.refuseRows(true)
  const { incompressibleBytes } = leaveBacklog({ properties: sink.properties, spool }, backlogBytes)
  await sink.refuseRows(false)
  const diskBytes = bytesOnDisk(spool.dir)

  const [startMs, startRssBytes] = [performance.now(), process.memoryUsage.rss()]
  const client = await openClient(sink, { spool, maxBufferedBytes })
  let peakBufferedBytes = 0
  const sampler = setInterval(() => {
    peakBufferedBytes = Math.max(peakBufferedBytes, client.getStats().bufferedBytes)
  }, SAMPLE_EVERY_MS)
  await client.waitForFlush({ timeoutMs: 300_000 })
  clearInterval(sampler)
  const seconds = (performance.now() - startMs) / 1000
  await client.close()

  // The sink reads no rows, but random bytes cannot arrive in less than their own size.
  if ((await sink.counts()).wireBytes < incompressibleBytes) throw new Error('Part of the backlog was never sent.')
  const rssGrowthBytes = process.resourceUsage().maxRSS * 1024 - startRssBytes
  return { diskBytes, seconds, peakBufferedBytes, rssGrowthBytes }
}
