// One connection, with a window of outstanding sensor rows dealt to its tables in turn, `run` rows at a time.
import { connect } from 'snowfeed'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'
import { keepWindowFull } from '../window.mjs'

export default async function tables(options) {
  const { tableCount = 200, run = 1, outstanding = 50_000, seconds = 2, warmUpSeconds = 0.4 } = options
  const [sink, pool] = await Promise.all([startSink(), buildPool('sensor', options)])

  const connection = connect({ dbName: 'DB', schemaName: 'PUBLIC', properties: sink.properties })
  const channels = Array.from({ length: tableCount }, (_, index) => connection.table(`EVENTS_${index}`))
  await Promise.all(channels.map((channel) => channel.appendRowWithWait(pool.next())))
  const firstRowsBytes = process.memoryUsage.rss()

  let turn = 0
  const producer = { append: (row) => channels[Math.floor(turn++ / run) % tableCount].appendRowWithWait(row) }
  await keepWindowFull(producer, pool, { outstanding, seconds: warmUpSeconds })
  const result = await keepWindowFull(producer, pool, { outstanding, seconds })
  const { kinds, peakSockets } = await sink.counts()
  await connection.close()
  return {
    ...result,
    signIns: kinds.filter((kind) => kind === 'token').length,
    peakSockets,
    firstRowsRssMb: firstRowsBytes / 1e6,
    peakRssMb: (process.resourceUsage().maxRSS * 1024) / 1e6,
  }
}
