import { channel } from 'node:diagnostics_channel'

/** A message of the `snowfeed:request` diagnostics channel: one finished request that carried rows. */
export interface RequestEvent {
  /** The kind of channel that made it. */
  destination: 'snowflake' | 'clickhouse' | 'files'
  /** `DB.SCHEMA.TABLE`, with a custom pipe's name in place of the table's, or `database.table` for ClickHouse. */
  table: string
  /** How many rows it carried. */
  rows: number
  /** The size of its body as sent, so after compression. */
  bytes: number
  /** The HTTP status of the answer, or `null` if none came. */
  status: number | null
  /** 1 for the first attempt at these rows. */
  attempt: number
  /** How long it took, in milliseconds. */
  duration: number
}

export const requestChannel = channel('snowfeed:request')
