// The spool deletes a row once it is acknowledged, and Snowflake may still reject it after that.
import { Connection, remaining, within } from '../../core'
import { parseTableName } from '../common'
import { type Counts, countsOf, NO_REJECTIONS, type Rejections, rejectionsSince } from '../send/rejections'
import type { Backlog } from './summary'

/** In an outage, the rows wait this long for the first statuses. */
const STATUS_TIMEOUT_SECONDS = 10
/** This is as long as `send` waits by default. */
const WAIT_SECONDS = 15
/** Statuses that hang must leave sockets for the rows. */
const FIRST_READS_AT_ONCE = 16
const UNKNOWN: Rejections = { rejectedRows: null, isCountFinal: false }

function channelOf(connection: Connection, { destination, host }: Backlog, table: string) {
  if (destination.endsWith(`-STREAMING" on ${host}`)) return connection.table(table)
  // The spool knows only the name of a custom pipe, and gives that in place of the table's.
  return connection.table(table, { pipeName: parseTableName(table).tableName })
}

/** The counts of a table's channel, or of both if a custom pipe has the table's name. */
async function readCounts(connection: Connection, backlogs: Backlog[], table: string, timeoutMs: number) {
  // Rows that were spooled for two hosts go to the same channel.
  const channels = new Set(backlogs.filter((it) => it.table === table).map((it) => channelOf(connection, it, table)))
  const reads = Promise.all(Array.from(channels, countsOf))
  await within(reads, { timeoutMs }, () => new Error('Snowflake has not answered.'))
  return (await reads).reduce((a, b) => ({ parsed: a.parsed + b.parsed, rejected: a.rejected + b.rejected }))
}

/** Rejections among the first `checkedRows` rows that the connection sent. */
type Checked = Rejections & { checkedRows: number }

/**
 * Reads the tables' counts before any row is sent. The function that it gives reads how they have risen since.
 * Each table is judged alone, because another producer's rows in one would hide the missing counts of another.
 */
export async function startCounting(connection: Connection, backlogs: Backlog[], timeoutSeconds: number) {
  const timeoutMs = Math.min(timeoutSeconds, STATUS_TIMEOUT_SECONDS) * 1000
  const tables = [...new Set(backlogs.flatMap(({ table }) => table ?? []))]
  const [firstCounts, unread, rest] = [new Map<string, Counts>(), tables.values(), remaining({ timeoutMs })]
  const readFirstCounts = async () => {
    for (const table of unread) {
      const leftMs = rest().timeoutMs
      // A table with no status must not hold up the rows.
      const counts = leftMs ? await readCounts(connection, backlogs, table, leftMs).catch(() => {}) : undefined
      if (counts) firstCounts.set(table, counts)
    }
  }
  await Promise.all(Array.from({ length: FIRST_READS_AT_ONCE }, readFirstCounts))

  async function check(table: string): Promise<Checked> {
    const [before, checkedRows] = [firstCounts.get(table), Connection.acknowledgedRows(connection, table)]
    if (!before) return { ...(checkedRows > 0 ? UNKNOWN : NO_REJECTIONS), checkedRows }
    const read = () => readCounts(connection, backlogs, table, timeoutMs)
    return { ...(await rejectionsSince(before, read, checkedRows, WAIT_SECONDS)), checkedRows }
  }

  return async (): Promise<Checked> => {
    const results = await Promise.all(tables.map(check))
    const known = results.reduce((sum, { rejectedRows }) => sum + (rejectedRows ?? 0), 0)
    return {
      rejectedRows: known === 0 && results.some(({ rejectedRows }) => rejectedRows === null) ? null : known,
      isCountFinal: results.every(({ isCountFinal }) => isCountFinal),
      checkedRows: results.reduce((sum, { checkedRows }) => sum + checkedRows, 0),
    }
  }
}
