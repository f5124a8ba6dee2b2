// Snowflake can reject a row after acknowledging it, and that shows only in the channel's counts.
import { setTimeout as delay } from 'node:timers/promises'
import type { StreamingIngestElasticChannel } from '../../core'
import { describeError, printNote } from '../common'
import { isStatusAbsent } from '../table-client'

const POLL_MS = 500

interface Counts {
  parsed: number
  rejected: number
}

export interface Rejections {
  /** The rise in the count, which covers every producer. `null` if it could not be read. */
  rejectedRows: number | null
  /** Whether Snowflake had parsed as many rows as were sent. */
  isCountFinal: boolean
}

export async function countsOf(channel: StreamingIngestElasticChannel): Promise<Counts> {
  try {
    const { rowsParsedCount, rowsErrorCount } = await channel.getChannelStatus()
    return { parsed: rowsParsedCount ?? 0, rejected: rowsErrorCount ?? 0 }
  } catch (error) {
    if (isStatusAbsent(error)) return { parsed: 0, rejected: 0 }
    throw error
  }
}

/** The counts trail acknowledgements by seconds. It never rejects, because the rows are sent either way. */
export async function rejectionsSince(
  before: Counts,
  channel: StreamingIngestElasticChannel,
  sentRows: number,
  waitSeconds: number,
): Promise<Rejections> {
  if (sentRows === 0) return { rejectedRows: 0, isCountFinal: true }
  const deadline = performance.now() + waitSeconds * 1000
  let rejectedRows: number | null = null
  try {
    for (;;) {
      const { parsed, rejected } = await countsOf(channel)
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
