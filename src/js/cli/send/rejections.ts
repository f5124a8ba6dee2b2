// Snowflake can reject a row after acknowledging it, and that shows only in the channel's counts.
import { setTimeout as delay } from 'node:timers/promises'
import type { StreamingIngestElasticChannel } from '../../core'
import type { ChannelStatus } from '../../snowflake/status'
import { describeError, printNote } from '../common'
import { isStatusAbsent } from '../table-client'

const POLL_MS = 500

export interface Counts {
  parsed: number
  rejected: number
}

export interface Rejections {
  /** The rise in the count, which covers every producer. `null` if it could not be read. */
  rejectedRows: number | null
  /** Whether Snowflake had parsed as many rows as were sent. */
  isCountFinal: boolean
}

export const NO_REJECTIONS: Rejections = { rejectedRows: 0, isCountFinal: true }

export const countsIn = (statuses: ChannelStatus[]): Counts => ({
  parsed: statuses.reduce((sum, { rowsParsedCount }) => sum + (rowsParsedCount ?? 0), 0),
  rejected: statuses.reduce((sum, { rowsErrorCount }) => sum + (rowsErrorCount ?? 0), 0),
})

export async function countsOf(channel: StreamingIngestElasticChannel): Promise<Counts> {
  try {
    return countsIn([await channel.getChannelStatus()])
  } catch (error) {
    if (isStatusAbsent(error)) return countsIn([])
    throw error
  }
}

/** The counts trail acknowledgements by seconds. It never rejects, because the rows are sent either way. */
export async function rejectionsSince(
  before: Counts,
  readCounts: () => Promise<Counts>,
  sentRows: number,
  waitSeconds: number,
): Promise<Rejections> {
  if (sentRows === 0) return NO_REJECTIONS
  const deadline = performance.now() + waitSeconds * 1000
  let rejectedRows: number | null = null
  try {
    for (;;) {
      const { parsed, rejected } = await readCounts()
      rejectedRows = Math.max(0, rejected - before.rejected)
      const isCountFinal = parsed - before.parsed >= sentRows
      if (isCountFinal || performance.now() >= deadline) return { rejectedRows, isCountFinal }
      await delay(POLL_MS)
    }
  } catch (error) {
    printNote(`warn: The count of rejected rows could not be read. ${describeError(error)}`)
    return { rejectedRows, isCountFinal: false }
  }
}
