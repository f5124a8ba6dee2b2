import type { Destination } from '../batch'
import { type Call, requireContentType } from '../call'
import { RealDate } from '../clock'
import { decodeSegment, printObjectName, splitName } from '../identifiers'
import type { Pipes } from '../pipes'
import { badRequest } from '../reply'
import type { Route } from '../route'
import { signIn } from '../sign-in'

const MAX_FILES = 5000
const MAX_PATH_BYTES = 1024
const REPORT_EVENTS = 10_000
const REPORT_MS = 600_000
const HISTORY_PAGE = 10_000

const pathOf = (call: string) => new RegExp(`^/v1/data/pipes/(?<pipe>[^/]+)/${call}$`)

/** Unlike in the streaming calls, an unquoted name keeps its case here. */
function destinationOf({ params }: Call, pipes: Pipes): Destination {
  const [database, schema, name, extra] = splitName(decodeSegment(params.pipe), (unquoted) => unquoted) ?? []
  if (!database || !schema || !name || extra) throw badRequest('The pipe must be named as DB.SCHEMA.PIPE.')
  const destination = pipes.destinationOf({ database, schema, name })
  if (destination.source !== 'streaming') return destination
  throw badRequest(`Pipe ${printObjectName(destination.pipeName)} takes streamed rows, so it loads no files.`)
}

function readPaths({ request, payload }: Call): string[] {
  requireContentType(request, 'application/json')
  const { files } = payload.json() ?? {}
  if (!Array.isArray(files) || files.length === 0 || files.length > MAX_FILES) {
    throw badRequest(`files must list from 1 to ${MAX_FILES} files.`)
  }
  return files.map((file) => {
    const path: unknown = file?.path
    if (typeof path === 'string' && path !== '' && Buffer.byteLength(path) <= MAX_PATH_BYTES) return path
    throw badRequest(`Each file needs a path of at most ${MAX_PATH_BYTES} bytes.`)
  })
}

function readTime(name: string, text = ''): string {
  const time = new RealDate(text)
  if (!/^\d{4}-/.test(text) || Number.isNaN(time.getTime())) throw badRequest(`${name} must be an ISO 8601 time.`)
  return time.toISOString()
}

const insertFiles: Route = {
  kind: 'files',
  method: 'POST',
  path: pathOf('insertFiles'),
  serve(call, { credentials, pipes, loads, commitDelayMs }, fault) {
    signIn(call.request, credentials)
    const destination = destinationOf(call, pipes)
    for (const path of readPaths(call)) loads.enqueue(destination, path, commitDelayMs + (fault.commitDelayMs ?? 0))
    return { status: 200, body: { requestId: call.request.query.requestId, responseCode: 'SUCCESS' } }
  },
}

const insertReport: Route = {
  kind: 'files',
  method: 'GET',
  path: pathOf('insertReport'),
  serve(call, { credentials, pipes, loads }) {
    signIn(call.request, credentials)
    const { events, lastSequence } = loads.eventsOf(destinationOf(call, pipes))
    const { beginMark } = call.request.query
    if (beginMark !== undefined && !/^1_\d+$/.test(beginMark)) throw badRequest('beginMark must be a nextBeginMark.')
    const lastRead = Number(beginMark?.slice(2) ?? 0)
    const unread = events.filter(({ sequence }) => sequence > lastRead).map(({ file }) => file)
    const files = unread
      .slice(-REPORT_EVENTS)
      .filter((file) => RealDate.parse(file.lastInsertTime) > RealDate.now() - REPORT_MS)
    const completeResult = beginMark === undefined || files.length === unread.length
    return { status: 200, body: { completeResult, nextBeginMark: `1_${lastSequence}`, files } }
  },
}

const loadHistoryScan: Route = {
  kind: 'files',
  method: 'GET',
  path: pathOf('loadHistoryScan'),
  serve(call, { credentials, pipes, loads }) {
    signIn(call.request, credentials)
    const { startTimeInclusive, endTimeExclusive } = call.request.query
    const start = readTime('startTimeInclusive', startTimeInclusive)
    const end = endTimeExclusive === undefined ? undefined : readTime('endTimeExclusive', endTimeExclusive)
    const found = loads
      .eventsOf(destinationOf(call, pipes))
      .events.map(({ file }) => file)
      .filter(({ lastInsertTime }) => lastInsertTime >= start && (end === undefined || lastInsertTime < end))
    const files = found.slice(0, HISTORY_PAGE)
    const range = { rangeStartTime: files[0]?.lastInsertTime, rangeEndTime: files.at(-1)?.lastInsertTime }
    return { status: 200, body: { completeResult: files.length === found.length, ...range, files } }
  },
}

export const fileRoutes = [insertFiles, insertReport, loadHistoryScan]
