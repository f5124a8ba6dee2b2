// The spool deletes a row once it is acknowledged, and Snowflake may still reject it after that.
import type { Connection } from '../../core'
import { parseTableName } from '../common'
import { type Counts, countsOf, type Rejections, rejectionsSince } from '../send/rejections'
import type { Backlog } from './summary'

/** This is as long as `send` waits by default. */
const WAIT_SECONDS = 15

function channelOf(connection: Connection, { destination, host }: Backlog, table: string) {
  if (destination.endsWith(`-STREAMING" on ${host}`)) return connection.table(table)
  // The spool knows only the name of a custom pipe, and gives that in place of the table's.
  return connection.table(table, { pipeName: parseTableName(table).tableName })
}

const total = (counts: Counts[]): Counts => ({
  parsed: counts.reduce((sum, { parsed }) => sum + parsed, 0),
  rejected: counts.reduce((sum, { rejected }) => sum + rejected, 0),
})

/** Reads the tables' counts before any row is sent. The function that it gives reads how they have risen since. */
export async function startCounting(
  connection: Connection,
  backlogs: Backlog[],
): Promise<(sentRows: number) => Promise<Rejections>> {
  // Rows that were spooled for two hosts go to the same channel.
  const channels = new Set(backlogs.flatMap((it) => (it.table === null ? [] : [channelOf(connection, it, it.table)])))
  const reads = [...channels].map(async (channel) => ({ channel, before: await countsOf(channel) }))
  // A table with no status must not hold up the rows. Its own then never show as counted.
  const known = (await Promise.allSettled(reads)).flatMap((read) => (read.status === 'fulfilled' ? [read.value] : []))
  const readCounts = async () => total(await Promise.all(known.map(({ channel }) => countsOf(channel))))
  const before = total(known.map(({ before }) => before))
  return (sentRows) => rejectionsSince(before, readCounts, sentRows, known.length > 0 ? WAIT_SECONDS : 0)
}
