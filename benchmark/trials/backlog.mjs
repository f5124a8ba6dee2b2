// Fills a spool while the sink refuses rows. The drain trial runs it as a process apart, to keep its own memory clean.
import { randomBytes } from 'node:crypto'
import { openClient } from '../contestants/snowfeed.mjs'
import { bytesOnDisk } from '../disk.mjs'

const RANDOM_BYTES_A_ROW = 48 * 1024
const ROWS_A_STEP = 128

export default async function backlog({ backlogBytes }) {
  const { properties, spool } = JSON.parse(process.env.CLIENT_OPTIONS)
  const client = await openClient({ properties }, { spool })
  const channel = await client.getElasticChannel()
  let rows = 0
  const append = () =>
    channel.appendRowToSpool({ ID: rows++, DATA: randomBytes(RANDOM_BYTES_A_ROW).toString('base64') })
  while (bytesOnDisk(spool.dir) < backlogBytes) await Promise.all(Array.from({ length: ROWS_A_STEP }, append))
  await client.close({ timeoutMs: 1 }).catch((error) => {
    if (error.outcome !== 'spooled') throw error
  })
  return { rows, incompressibleBytes: rows * RANDOM_BYTES_A_ROW }
}
