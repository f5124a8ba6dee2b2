// Takes the events of one request through the user's functions and into their channels. A bad one fails alone.
import { failure, isBadRow, StreamingIngestError } from '../core'
import { BadEvent, type Envelope, rowOf } from './event'
import { type Answer, BUSY, jsonAnswer } from './http'
import { isObject } from './json'
import { MAX_NAMED_REJECTIONS, MAX_WAITING_REQUESTS } from './limits'
import { eventCountsOf, sparseLog } from './report'
import { append, type Channel, isChannel, whenStored } from './store'
import { isColumn, type SegmentRow } from './table'

export interface Pipeline {
  transform?: (row: SegmentRow) => unknown
  channel: Channel | ((row: object) => unknown)
}

interface Rejection {
  index: number
  messageId?: string
  error: string
}

const MAX_SHOWN_BYTES = 128

/** Of this thread's requests, as `MAX_WAITING_REQUESTS` counts them. */
let waitingRequests = 0

/** A slice of a string would keep the whole of it in memory, so this one goes through bytes. */
const shown = (text: unknown) =>
  typeof text === 'string'
    ? Buffer.from(text.slice(0, MAX_SHOWN_BYTES)).toString('utf8', 0, MAX_SHOWN_BYTES)
    : undefined

/** A message may quote the event, so only the place of the throw is told. */
function placeOf(error: unknown): string {
  const heading = error instanceof Error ? String(error.stack).indexOf(error.message) : -1
  if (!(error instanceof Error) || heading < 0) return ''
  const frame = /\n\s+at (.*)/.exec(String(error.stack).slice(heading + error.message.length))?.[1]
  return frame === undefined ? '' : ` It threw at ${frame}.`
}

/** A throw is taken to be about this event, unless it is snowfeed's own and about something else, such as a closed connection. */
function callUser<Row>(name: string, call: (row: Row) => unknown, row: Row): unknown {
  let result: unknown
  try {
    result = call(row)
  } catch (error) {
    if (error instanceof StreamingIngestError && !isBadRow(error)) throw error
    sparseLog.write('error', `The collector's ${name} function threw.${placeOf(error)}`)
    throw new BadEvent(`The ${name} function threw for it.`)
  }
  if (!(result instanceof Promise)) return result
  result.catch(() => {})
  throw failure('ConfigError', `The collector's ${name} function must not be async.`)
}

/** The rows of one request, by channel, with the place of each in its batch. */
class Groups extends Map<Channel, { rows: object[]; indexes: number[] }> {
  /** Gives false if `transform` drops the row. */
  add(made: SegmentRow, index: number, { transform, channel }: Pipeline): boolean {
    const row = transform ? callUser('transform', transform, made) : made
    if (row === null) return false
    // These two mistakes would cost every event, so the senders are told to keep theirs.
    if (!isObject(row)) throw failure('ConfigError', "The collector's transform function must give a row or null.")
    const target = typeof channel === 'function' ? callUser('channel', channel, row) : channel
    if (!isChannel(target)) throw failure('ConfigError', "The collector's channel function must give a channel.")
    const group = this.get(target)
    if (group === undefined) this.set(target, { rows: [row], indexes: [index] })
    else {
      group.rows.push(row)
      group.indexes.push(index)
    }
    return true
  }
}

/** Gives an append for each part of the rows that the channel takes. An append takes all of its rows or none. */
function* appendsOf(channel: Channel, rows: object[], onBadRow: (at: number, bad: BadEvent) => void) {
  try {
    yield append(channel, rows)
    return
  } catch (error) {
    if (!isBadRow(error)) throw error
  }
  for (const [at, row] of rows.entries()) {
    try {
      yield append(channel, [row])
    } catch (error) {
      if (!isBadRow(error)) throw error
      onBadRow(at, new BadEvent('Its row does not fit the table.', shown(error.column)))
    }
  }
}

/** One request's events. Only their counts outlast `start`, so a request that waits holds no rows. */
export class Ingestion {
  readonly #rejected: Rejection[] = []
  readonly #appends: Promise<void>[] = []
  #rejectedCount = 0
  #dropped = 0

  constructor(
    private readonly source: string,
    private readonly eventCount: number,
  ) {}

  /** Resolves with the answer once the rows are safe, and rejects if some may not be. */
  start(events: unknown[], envelope: Envelope, pipeline: Pipeline): Promise<Answer> {
    try {
      if (waitingRequests >= MAX_WAITING_REQUESTS) throw BUSY
      this.#appendAll(events, envelope, pipeline)
    } catch (error) {
      // The earlier appends go on, and the sender will send their events again whatever becomes of them.
      for (const appended of this.#appends) appended.catch(() => {})
      this.#fail(error)
    }
    return this.#finish()
  }

  #appendAll(events: unknown[], envelope: Envelope, pipeline: Pipeline): void {
    const groups = new Groups()
    for (let index = 0; index < events.length; index++) {
      try {
        if (!groups.add(rowOf(events[index], envelope), index, pipeline)) this.#dropped++
      } catch (error) {
        if (!(error instanceof BadEvent)) throw error
        this.#reject(events, index, error)
      }
    }
    for (const [channel, { rows, indexes }] of groups) {
      const onBadRow = (at: number, bad: BadEvent) => this.#reject(events, indexes[at] as number, bad)
      for (const appended of appendsOf(channel, rows, onBadRow)) this.#appends.push(appended)
    }
  }

  #reject(events: unknown[], index: number, { reason, column }: BadEvent): void {
    const message = `The collector rejected an event. ${reason}`
    // Only the program's own table or transform can make a row that does not fit. Any other key may be the event's text.
    if (column === undefined) sparseLog.write('warn', message, { source: this.source })
    else
      sparseLog.write('error', message, {
        source: this.source,
        column: isColumn(column) ? column : 'one that transform added',
      })
    if (++this.#rejectedCount > MAX_NAMED_REJECTIONS) return
    const event = events[index]
    const error = column === undefined ? reason : `${reason} See ${column}.`
    this.#rejected.push({ index, messageId: isObject(event) ? shown(event.messageId) : undefined, error })
  }

  async #finish(): Promise<Answer> {
    const weight = 1 + this.#rejected.length
    waitingRequests += weight
    try {
      await whenStored(this.#appends)
    } catch (error) {
      this.#fail(error)
    } finally {
      waitingRequests -= weight
    }
    return this.#answer()
  }

  #fail(error: unknown): never {
    eventCountsOf(this.source).retry += this.eventCount
    throw error
  }

  #answer(): Answer {
    const [rejected, rejectedCount] = [this.#rejected, this.#rejectedCount]
    const counts = eventCountsOf(this.source)
    counts.accepted += this.eventCount - rejectedCount - this.#dropped
    counts.rejected += rejectedCount
    counts.dropped += this.#dropped
    if (rejectedCount === 0) return jsonAnswer(200, '{"success":true}')
    rejected.sort((a, b) => a.index - b.index)
    // No library reads the body of a 200, so a request that had nothing good gets a status that they report.
    const success = rejectedCount < this.eventCount
    const error = success ? undefined : rejected[0]?.error
    return jsonAnswer(success ? 200 : 400, JSON.stringify({ success, error, rejectedCount, rejected }))
  }
}
