// The spool deletes a row once it is acknowledged, and Snowflake may still reject it after that.
import { type Connection, failure, type StreamingIngestElasticChannel, within } from '../../core'
import { parseTableName } from '../common'
import { countsOf, NO_REJECTIONS, type Rejections, rejectionsSince } from '../send/rejections'
import type { Backlog } from './summary'

/** In an outage, the rows wait this long for a first status. */
const STATUS_TIMEOUT_SECONDS = 10
/** This is as long as `send` waits by default. */
const WAIT_SECONDS = 15
const UNKNOWN: Rejections = { rejectedRows: null, isCountFinal: false }

function channelOf(connection: Connection, { destination, host }: Backlog, table: string) {
  if (destination.endsWith(`-STREAMING" on ${host}`)) return connection.table(table)
  // The spool knows only the name of a custom pipe, and gives that in place of the table's.
  return connection.table(table, { pipeName: parseTableName(table).tableName })
}

/** Rows that were spooled for two hosts go to the same channel. One that cannot be named is `undefined`. */
function rowsByChannel(connection: Connection, backlogs: Backlog[]) {
  const rows = new Map<StreamingIngestElasticChannel | undefined, number>()
  for (const backlog of backlogs) {
    let channel: StreamingIngestElasticChannel | undefined
    try {
      if (backlog.table !== null) channel = channelOf(connection, backlog, backlog.table)
    } catch {
      // Its rows are sent all the same.
    }
    rows.set(channel, (rows.get(channel) ?? 0) + backlog.rows)
  }
  return rows
}

/**
 * Reads the tables' counts before any row is sent. The function that it gives reads how they have risen since.
 * Each table is judged alone, because another producer's rows in one would hide the missing counts of another.
 */
export async function startCounting(connection: Connection, backlogs: Backlog[], timeoutSeconds: number) {
  const wait = { timeoutMs: Math.min(timeoutSeconds, STATUS_TIMEOUT_SECONDS) * 1000 }
  const timedOut = () => failure('HttpRetriesExhaustedError', 'Snowflake has not answered.')
  const read = (channel: StreamingIngestElasticChannel) => {
    const counts = countsOf(channel)
    return within(counts, wait, timedOut).then(() => counts)
  }
  const tables = await Promise.all(
    Array.from(rowsByChannel(connection, backlogs), async ([channel, rows]) => {
      // A table with no status must not hold up the rows.
      const before = channel && (await read(channel).catch(() => undefined))
      return { channel, rows, before }
    }),
  )

  return async (remaining: Backlog[], failedRows: number): Promise<Rejections> => {
    const left = rowsByChannel(connection, remaining)
    const results = await Promise.all(
      tables.map(({ channel, rows, before }) => {
        // Nothing says which tables the failed rows were for, so each has sent at least this many.
        const sentRows = Math.max(0, rows - (left.get(channel) ?? 0) - failedRows)
        if (channel && before) return rejectionsSince(before, () => read(channel), sentRows, WAIT_SECONDS)
        return sentRows > 0 ? UNKNOWN : NO_REJECTIONS
      }),
    )
    const known = results.reduce((sum, { rejectedRows }) => sum + (rejectedRows ?? 0), 0)
    return {
      rejectedRows: known === 0 && results.some(({ rejectedRows }) => rejectedRows === null) ? null : known,
      isCountFinal: results.every(({ isCountFinal }) => isCountFinal),
    }
  }
}
