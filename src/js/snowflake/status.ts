import type { StatusData } from '../native/messages'

/** A channel as Snowflake reports it. What Snowflake leaves out is `null`. */
export interface ChannelStatus {
  databaseName: string
  schemaName: string
  pipeName: string
  channelName: string
  /** `SUCCESS` (or `ACTIVE`) when healthy. A rejected row leaves the channel healthy. */
  statusCode: string | null
  /** Always `null` for the Elastic channel. */
  latestCommittedOffsetToken: string | null
  createdOn: Date | null
  rowsInsertedCount: number | null
  rowsParsedCount: number | null
  /** Rows that Snowflake acknowledged and then rejected, such as for a wrong type. The error table holds them. */
  rowsErrorCount: number | null
  /** The last rejected row lies at or before this offset. */
  lastErrorOffsetTokenUpperBound: string | null
  /** May quote a row's value. */
  lastErrorMessage: string | null
  lastErrorTimestamp: Date | null
  /** Snowflake's average time to process rows, in milliseconds. */
  serverAvgProcessingLatencyMs: number | null
  /** When this status was fetched. */
  lastRefreshedOn: Date
}

export function statusFrom(data: StatusData): ChannelStatus {
  const times = { createdOn: dateFrom(data.createdOn), lastErrorTimestamp: dateFrom(data.lastErrorTimestamp) }
  // Snowflake always sends the four names.
  return { ...data, ...times, lastRefreshedOn: new Date() } satisfies Record<
    keyof ChannelStatus,
    unknown
  > as ChannelStatus
}

function dateFrom(value: unknown): Date | null {
  if (!value || (typeof value !== 'number' && typeof value !== 'string')) return null
  const date = new Date(Number.isNaN(Number(value)) ? value : Number(value))
  return Number.isNaN(date.getTime()) ? null : date
}
