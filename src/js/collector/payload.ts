// Reads a request's body as a batch or as one event.
import { decompress } from './body'
import { BadEvent, NESTED_TOO_DEEPLY, objectOf } from './event'
import { Refusal } from './http'
import { isObject, parseJson, sizeAsJson, TOO_DEEP, TOO_MANY } from './json'
import { MAX_COPIED_CONTEXT_BYTES, MAX_EVENTS } from './limits'
import { readTime, type Time } from './times'

const NOT_JSON = new Refusal(400, 'The body must be a JSON object.')
const NO_BATCH = new Refusal(400, 'The body must have an array of events in batch.')
const TOO_NESTED = new Refusal(400, NESTED_TOO_DEEPLY)
const LARGE_CONTEXT = new Refusal(
  413,
  `The size of a batch's context, times the number of its events, may be ${MAX_COPIED_CONTEXT_BYTES} bytes.`,
)

/** The body is the first level, and its `batch` the second. */
const DEPTH_IN_BATCH = 3

export interface Payload {
  writeKey: unknown
  events: unknown[]
  sentAt?: Time
  context?: Record<string, unknown>
}

function parse(body: Buffer, eventDepth: number): ReturnType<typeof parseJson> {
  const bytes = decompress(body)
  try {
    return parseJson(bytes, eventDepth)
  } catch (error) {
    throw error instanceof Refusal ? error : NOT_JSON
  }
}

export function readSingle(body: Buffer): Payload {
  const { value } = parse(body, 1)
  if (!isObject(value)) throw value === TOO_DEEP ? TOO_NESTED : NOT_JSON
  return { writeKey: value.writeKey, events: [value] }
}

export function readBatch(body: Buffer): Payload {
  const { value, tooDeep } = parse(body, DEPTH_IN_BATCH)
  if (!isObject(value)) throw NOT_JSON
  const events = value.batch
  if (!Array.isArray(events)) throw NO_BATCH
  if (events.length > MAX_EVENTS) throw TOO_MANY
  if (tooDeep > 0 && tooDeep > events.filter((event) => event === TOO_DEEP).length) throw TOO_NESTED
  return { writeKey: value.writeKey, events, sentAt: readTime(value.sentAt), context: sharedContext(value.context) }
}

export function checkCopies(context: object, events: number): void {
  if (sizeAsJson(context) * events > MAX_COPIED_CONTEXT_BYTES) throw LARGE_CONTEXT
}

function sharedContext(context: unknown): Payload['context'] {
  try {
    return objectOf(context, "The batch's context")
  } catch (error) {
    throw error instanceof BadEvent ? new Refusal(400, error.reason) : error
  }
}
