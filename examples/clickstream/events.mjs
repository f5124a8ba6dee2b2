// Turns a request's body into rows. Snowflake acknowledges a row before it checks the types, so they are checked here,
// while the sender can still be told.
import { randomUUID } from 'node:crypto'

const MAX_EVENTS = 1000
const MAX_PROPERTY_DEPTH = 32
const TEXT_COLUMNS = ['EVENT_ID', 'EVENT_TYPE', 'USER_ID', 'SESSION_ID', 'PAGE_URL', 'REFERRER']
const COLUMNS = [...TEXT_COLUMNS, 'EVENT_TS', 'PROPERTIES']
const ISO_TIME = /^(\d{4}-\d\d-\d\d)T([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/
const utf8 = new TextDecoder('utf-8', { fatal: true })

/** A request that would fail again if it were repeated. */
export class BadRequest extends Error {
  constructor(message, status = 400) {
    super(message)
    this.status = status
  }
}

const isNested = (value) => typeof value === 'object' && value !== null
const isObject = (value) => isNested(value) && !Array.isArray(value)
const fitsDepth = (value, depth) =>
  !isNested(value) || (depth > 0 && Object.values(value).every((child) => fitsDepth(child, depth - 1)))

function isTime(value) {
  const day = typeof value === 'string' && ISO_TIME.exec(value)?.[1]
  // Date takes 30 February for a day in March.
  return Boolean(day) && !Number.isNaN(Date.parse(value)) && new Date(day).toISOString().startsWith(day)
}

function problemWith(event) {
  if (!isObject(event)) return 'it must be a JSON object'
  if (Object.keys(event).some((key) => !COLUMNS.includes(key))) {
    return `its keys must be among ${COLUMNS.join(', ')}. Put anything else in PROPERTIES`
  }
  if (!event.EVENT_TYPE) return 'it needs an EVENT_TYPE, such as "page_view"'
  const notText = TEXT_COLUMNS.find((column) => typeof (event[column] ?? '') !== 'string')
  if (notText) return `${notText} must be a string`
  if (event.EVENT_TS != null && !isTime(event.EVENT_TS)) return 'EVENT_TS must be a time like 2026-01-31T12:00:00Z'
  if (!isObject(event.PROPERTIES ?? {}) || !fitsDepth(event.PROPERTIES, MAX_PROPERTY_DEPTH)) {
    return `PROPERTIES must be an object, at most ${MAX_PROPERTY_DEPTH} levels deep`
  }
}

function parse(body) {
  try {
    // JSON.parse rounds integers above 2^53, so senders should write those as strings.
    return JSON.parse(utf8.decode(body))
  } catch {
    throw new BadRequest('The body must be JSON in UTF-8: one event, or an array of events.')
  }
}

/** One bad event refuses the whole body. */
export function rowsIn(body) {
  const events = [parse(body)].flat()
  if (events.length > MAX_EVENTS) throw new BadRequest(`Send at most ${MAX_EVENTS} events in a request.`, 413)
  const receivedAt = new Date().toISOString()
  return events.map((event, index) => {
    const problem = problemWith(event)
    if (problem) throw new BadRequest(`Event ${index}: ${problem}.`)
    return { ...event, EVENT_ID: event.EVENT_ID || randomUUID(), EVENT_TS: event.EVENT_TS ?? receivedAt }
  })
}
