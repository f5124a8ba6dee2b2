// Turns one event of Segment's tracking API into a row.
import { randomUUID } from 'node:crypto'
import { copyOf, isNumber, isObject, setField, TOO_DEEP } from './json'
import { MAX_EVENT_DEPTH } from './limits'
import { EVENT_TYPES, type SegmentRow } from './table'
import { correctedTime, isUnset, readTime, type Time } from './times'

type Fields = Record<string, unknown>

/** What a request says about all of its events. */
export interface Envelope {
  source: string
  receivedAt: Time
  /** The path of a single event gives its type. */
  type?: SegmentRow['TYPE']
  sentAt?: Time
  context?: Fields
  /** Whether the request is known to come from the user's own device. */
  isFromDevice: boolean
  device(): { ip?: string; userAgent?: string }
}

/** Why an event is not stored. `reason` goes to the log, so it is fixed text. */
export class BadEvent {
  constructor(
    readonly reason: string,
    /** The column that its row does not fit, or the key that has none. */
    readonly column?: string,
  ) {}
}

export const NESTED_TOO_DEEPLY = `An event may be nested ${MAX_EVENT_DEPTH} levels deep.`

/** The last three only steer Segment's own service. Any other field goes into the context. */
const KNOWN_FIELDS = new Set([
  ...['messageId', 'type', 'event', 'name', 'category', 'userId', 'anonymousId', 'groupId', 'previousId'],
  ...['timestamp', 'originalTimestamp', 'sentAt', 'properties', 'traits', 'context'],
  ...['writeKey', 'integrations', '_metadata'],
])

function textOf(value: unknown, name: string): string | undefined {
  if (typeof value === 'string') return value || undefined
  if (value == null) return undefined
  if (isNumber(value)) return String(value)
  throw new BadEvent(`${name} must be a string.`)
}

export function objectOf(value: unknown, name: string): Fields | undefined {
  if (isObject(value)) return value
  // PHP writes an empty object as an empty array.
  if (value == null || (Array.isArray(value) && value.length === 0)) return undefined
  throw new BadEvent(`${name} must be an object.`)
}

function timeOf(value: unknown, name: string): Time | undefined {
  if (value == null || value === '') return undefined
  const time = readTime(value)
  if (time === undefined) throw new BadEvent(`${name} must be a time such as 2026-01-31T13:45:30Z.`)
  return isUnset(time) ? undefined : time
}

/** A field that the object has already stands. */
function withField(object: Fields | undefined, name: string, value: unknown): Fields {
  const fields = object ?? {}
  if (!Object.hasOwn(fields, name)) setField(fields, name, value)
  return fields
}

function contextOf(event: Fields, envelope: Envelope): Fields | undefined {
  let context = objectOf(event.context, 'context')
  // Each row gets its own copy of the batch's, which `transform` may change.
  for (const name in envelope.context) context = withField(context, name, copyOf(envelope.context[name]))
  for (const name in event) if (!KNOWN_FIELDS.has(name)) context = withField(context, name, event[name])
  if (envelope.isFromDevice || context?.direct === true) {
    const { ip, userAgent } = envelope.device()
    context ??= {}
    // The event's own values stand, because that is how a page hides its visitor's address.
    if (ip) context.ip ??= ip
    if (userAgent) context.userAgent ??= userAgent
  }
  return context
}

function checkRequired({ TYPE, USER_ID, ANONYMOUS_ID, EVENT, GROUP_ID, PREVIOUS_ID }: SegmentRow): void {
  if (TYPE === 'alias' && !(USER_ID && PREVIOUS_ID)) throw new BadEvent('An alias needs a userId and a previousId.')
  if (!USER_ID && !ANONYMOUS_ID) throw new BadEvent('An event needs a userId or an anonymousId.')
  if (TYPE === 'track' && !EVENT) throw new BadEvent('A track event needs its name in event.')
  if (TYPE === 'group' && !GROUP_ID) throw new BadEvent('A group event needs a groupId.')
}

/** Throws a `BadEvent`. The row takes over the event's objects. */
export function rowOf(event: unknown, envelope: Envelope): SegmentRow {
  if (!isObject(event)) throw new BadEvent(event === TOO_DEEP ? NESTED_TOO_DEEPLY : 'An event must be an object.')
  const type = envelope.type ?? EVENT_TYPES.find((known) => known === event.type)
  if (type === undefined) throw new BadEvent(`type must be one of ${EVENT_TYPES.join(', ')}.`)

  // RudderStack always sends originalTimestamp, and timestamp too if the program gave one. Segment sends only timestamp.
  const timestamp = timeOf(event.timestamp, 'timestamp')
  const original = timestamp
    ? (readTime(event.originalTimestamp) ?? timestamp)
    : timeOf(event.originalTimestamp, 'originalTimestamp')
  const sentAt = envelope.sentAt ?? readTime(event.sentAt)
  const properties = objectOf(event.properties, 'properties')
  const context = contextOf(event, envelope)
  // RudderStack's browser library has a user's traits only in the context.
  const traits = event.traits ?? (type === 'identify' && isObject(context?.traits) ? copyOf(context.traits) : undefined)

  const row: SegmentRow = {
    ID: textOf(event.messageId, 'messageId') ?? randomUUID(),
    TYPE: type,
    EVENT: textOf(event.event, 'event'),
    NAME: textOf(event.name, 'name'),
    USER_ID: textOf(event.userId, 'userId'),
    ANONYMOUS_ID: textOf(event.anonymousId, 'anonymousId'),
    GROUP_ID: textOf(event.groupId, 'groupId'),
    PREVIOUS_ID: textOf(event.previousId, 'previousId'),
    TIMESTAMP: correctedTime(timestamp ?? original, sentAt, envelope.receivedAt),
    ORIGINAL_TIMESTAMP: original?.text,
    SENT_AT: sentAt?.text,
    RECEIVED_AT: envelope.receivedAt.text,
    PROPERTIES: event.category == null ? properties : withField(properties, 'category', event.category),
    TRAITS: objectOf(traits, 'traits'),
    CONTEXT: context,
    SOURCE: envelope.source,
  }
  checkRequired(row)
  return row
}
