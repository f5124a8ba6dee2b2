// Puts rows into a channel, and knows when they are safe.
import { StreamingIngestError } from '../core'
import { Deadlines } from './deadlines'
import { retryLater } from './http'
import { STORE_TIMEOUT_MS } from './limits'
import type { SegmentRow } from './table'

/** What a collector needs of a channel. A table of a connection has it, and so do a ClickHouse channel and a fan-out. */
export interface CollectorChannel<Row extends object = SegmentRow> {
  /** Used first, if the channel has a spool. It resolves once the rows are on disk. */
  appendRowsToSpool?(rows: readonly Row[]): Promise<void>
  /** Used without a spool. It resolves once the destination has acknowledged the rows. */
  appendRowsWithWait(rows: readonly Row[]): Promise<void>
}

export type Channel = CollectorChannel<object>

const TOO_SLOW = retryLater(`The events were not stored within ${STORE_TIMEOUT_MS / 1000} s.`)

const deadlines = new Deadlines(STORE_TIMEOUT_MS)
const withoutSpool = new WeakSet<Channel>()

export const isChannel = (value: unknown): value is Channel =>
  typeof (value as Channel | undefined)?.appendRowsWithWait === 'function'

/** Resolves once the rows are synced to the channel's spool, or else acknowledged. A refusal throws. */
export function append(channel: Channel, rows: object[]): Promise<void> {
  if (channel.appendRowsToSpool && !withoutSpool.has(channel)) {
    try {
      return channel.appendRowsToSpool(rows)
    } catch (error) {
      if (!(error instanceof StreamingIngestError && error.errorCode === 'ConfigError')) throw error
      withoutSpool.add(channel)
    }
  }
  return channel.appendRowsWithWait(rows)
}

/** Rows that outlast the wait stay in their channel, because a beacon is never sent again. */
export function whenStored(appends: Promise<void>[]): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const timeOut = () => reject(TOO_SLOW)
    deadlines.start(timeOut)
    const ending = (settle: (outcome: unknown) => void) => (outcome: unknown) => {
      deadlines.cancel(timeOut)
      settle(outcome)
    }
    const all: Promise<unknown> = appends.length === 1 ? (appends[0] as Promise<void>) : Promise.all(appends)
    all.then(ending(resolve), ending(reject))
  })
}
