import { writeSync } from 'node:fs'
import { failure } from './errors'

/** One log line. It never holds a key, a token or a row's values. */
export interface LogRecord {
  level: 'error' | 'warn' | 'info' | 'debug'
  time: Date
  message: string
  fields: Record<string, string | number | boolean>
  /** Snowflake's own text, where there is one. It may quote a row, so it is not enumerable and is never printed. */
  readonly serverMessage?: string
}

const RANKS: Record<string, number> = { off: 0, error: 1, warn: 2, warning: 2, info: 3, debug: 4, trace: 4 }

let logger: ((record: LogRecord) => void) | null = null

/**
 * Sends this thread's log records to `sink` instead of stderr. `null` restores stderr.
 * `SS_LOG_LEVEL` (`off`, `error`, `warn`, `info` or `debug`; default `warn`) decides which records there are.
 */
export function setLogger(sink: ((record: LogRecord) => void) | null): void {
  if (sink != null && typeof sink !== 'function')
    throw failure('InvalidArgument', 'setLogger takes a function or null.')
  logger = sink ?? null
}

export function log(level: LogRecord['level'], message: string, fields: LogRecord['fields'] = {}): void {
  const threshold = RANKS[process.env.SS_LOG_LEVEL?.trim().toLowerCase() ?? ''] ?? 2
  if ((RANKS[level] ?? 4) > threshold) return
  const { serverMessage, ...printable } = fields
  const record = { level, time: new Date(), message, fields: printable }
  if (serverMessage !== undefined) Object.defineProperty(record, 'serverMessage', { value: serverMessage })
  const sink = logger ?? writeToStderr
  // A broken logger must neither lose the record nor break the pipeline.
  callGuarded(sink, record, () => writeToStderr(record))
}

function writeToStderr({ level, time, message, fields }: LogRecord): void {
  const details = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`)
  writeLine(`${time.toISOString()} ${level.toUpperCase()} snowfeed: ${message}${details.join('')}\n`)
}

const writeToStream = (line: string): unknown => process.stderr.write(line)
let writeLine = writeToStream

/** From now on this thread writes to the descriptor itself, unless that is a pipe with no room. */
export function logSynchronously(): void {
  writeLine = (line) => {
    try {
      return writeSync(2, line)
    } catch {
      return writeToStream(line)
    }
  }
}

/** Calls a user's function, which may throw or may be async and reject. */
export function callGuarded<T>(callback: (argument: T) => unknown, argument: T, onError: (error: unknown) => void) {
  try {
    const result = callback(argument) as PromiseLike<unknown> | undefined
    if (typeof result?.then === 'function') result.then(undefined, onError)
  } catch (error) {
    onError(error)
  }
}
