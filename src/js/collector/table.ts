import { defineTable } from '../core'
import type { TableDefinition } from '../tables/definition'

export const EVENT_TYPES = ['track', 'page', 'screen', 'identify', 'group', 'alias'] as const

/**
 * One event, under the names of Segment's warehouse columns. A field that the event lacks is `undefined`.
 * Times are ISO 8601 text. Within the three objects, an integer beyond 2^53 is a `bigint`, and any other number that
 * JavaScript would round is an object whose `toString()` gives its digits.
 */
export interface SegmentRow {
  /** The event's `messageId`, or a new UUID. Copies of an event share it. */
  ID: string
  /** The call that made the event. */
  TYPE: 'track' | 'page' | 'screen' | 'identify' | 'group' | 'alias'
  /** The name of a track event. */
  EVENT?: string
  /** The name of a page or a screen. */
  NAME?: string
  /** Your own id of the user. A row has this, `ANONYMOUS_ID`, or both. */
  USER_ID?: string
  /** The id that the library gave the visitor. */
  ANONYMOUS_ID?: string
  /** The group of a group event. */
  GROUP_ID?: string
  /** The id that an alias event ties to `USER_ID`. */
  PREVIOUS_ID?: string
  /** When the event happened, corrected for the sender's clock. */
  TIMESTAMP: string
  /** When it happened, by the sender's clock. */
  ORIGINAL_TIMESTAMP?: string
  /** When it was sent, by the sender's clock. */
  SENT_AT?: string
  /** When its request reached the collector. */
  RECEIVED_AT: string
  /** What a track, page or screen event says. */
  PROPERTIES?: Record<string, unknown>
  /** What an identify or group event says about the user or the group. */
  TRAITS?: Record<string, unknown>
  /** The page, the library and the like. A browser's event also has `ip` and `userAgent`. */
  CONTEXT?: Record<string, unknown>
  /** The name under which `writeKeys` has the event's key. */
  SOURCE: string
}

// Only the key is NOT NULL, so that `snowfeed validate` can send its probe row.
const COLUMNS = {
  ID: 'STRING NOT NULL',
  TYPE: 'STRING',
  EVENT: 'STRING',
  NAME: 'STRING',
  USER_ID: 'STRING',
  ANONYMOUS_ID: 'STRING',
  GROUP_ID: 'STRING',
  PREVIOUS_ID: 'STRING',
  TIMESTAMP: 'TIMESTAMP_TZ',
  ORIGINAL_TIMESTAMP: 'TIMESTAMP_TZ',
  SENT_AT: 'TIMESTAMP_TZ',
  RECEIVED_AT: 'TIMESTAMP_TZ',
  PROPERTIES: 'VARIANT',
  TRAITS: 'VARIANT',
  CONTEXT: 'VARIANT',
  SOURCE: 'STRING',
} as const satisfies Record<keyof SegmentRow, string>

export const isColumn = (name: string): boolean => Object.hasOwn(COLUMNS, name)

/** Its columns keep their names in the type, so that they can be spread into a definition with more. */
interface SegmentTable extends TableDefinition<SegmentRow> {
  /** The type of each column. `SegmentRow` says what they hold. */
  readonly columns: typeof COLUMNS
}

/** Declares the table that a collector writes to. `name` is `DB.SCHEMA.TABLE`, or its last parts. */
export function segmentTable(name: string): SegmentTable {
  return defineTable(name, COLUMNS, { key: 'ID', time: 'TIMESTAMP' }) as TableDefinition as SegmentTable
}
