import type { StatusData } from '../native/messages'

/**
 * A channel as Snowflake reports it, from `getChannelStatus` or `openChannel`. Whatever Snowflake leaves out is `null`.
 * That holds for the names and the three counts too, although their types are those of Snowflake's SDK and omit it.
 */
export class ChannelStatus {
  /** The database, as Snowflake stores its name. */
  declare databaseName: string
  /** The schema, as Snowflake stores its name. */
  declare schemaName: string
  /** The pipe. A table's default pipe is `<table>-STREAMING`. */
  declare pipeName: string
  /** `ELASTIC`, or a Named channel's name as Snowflake stores it. */
  declare channelName: string
  /** `SUCCESS` (or `ACTIVE`) when healthy. A rejected row leaves the channel healthy. */
  declare statusCode: string | null
  /** The offset to resume after. It is `null` before the first commit, and always for the Elastic channel. */
  declare latestCommittedOffsetToken: string | null
  /** When Snowflake created the channel. */
  declare createdOn: Date | null
  /** Rows that are in the table, over the channel's whole life. It trails acknowledgements by seconds. */
  declare rowsInsertedCount: number
  /** Rows that Snowflake has looked at, whether it inserted or rejected them. */
  declare rowsParsedCount: number
  /** Rows that Snowflake acknowledged and then rejected, such as for a wrong type. The error table holds them. */
  declare rowsErrorCount: number
  /** The last rejected row lies at or before this offset. */
  declare lastErrorOffsetTokenUpperBound: string | null
  /** Why the last rejected row was rejected. It may quote a row's value. */
  declare lastErrorMessage: string | null
  /** When that row was rejected. */
  declare lastErrorTimestamp: Date | null
  /** Snowflake's average time to process rows, in milliseconds. */
  declare serverAvgProcessingLatencyMs: number | null
  /** When this status was fetched. */
  declare lastRefreshedOn: Date

  /** Copies the fields. You need it only to make a status for a test. */
  constructor(fields: ChannelStatus) {
    Object.assign(this, fields)
  }
}

export function statusFrom(data: StatusData): ChannelStatus {
  const fields = {
    ...data,
    createdOn: dateFrom(data.createdOn),
    lastErrorTimestamp: dateFrom(data.lastErrorTimestamp),
    lastRefreshedOn: new Date(),
  } satisfies Record<keyof ChannelStatus, unknown>
  return new ChannelStatus(fields as ChannelStatus)
}

function dateFrom(value: unknown): Date | null {
  if (!value || (typeof value !== 'number' && typeof value !== 'string')) return null
  const date = new Date(Number.isNaN(Number(value)) ? value : Number(value))
  return Number.isNaN(date.getTime()) ? null : date
}
