import { failure } from './errors'
import { writeLine } from './log-output'

/** One log line. It never holds a key, a token or a row's values. */
export interface LogRecord {
  /** `error` means that rows failed or are held up, and is worth an alert. */
  level: 'error' | 'warn' | 'info' | 'debug'
  /** When it was logged. */
  time: Date
  /** What happened, and what to do about it. */
  message: string
  /** Details, such as the client's name and the error's code. */
  fields: Record<string, string | number | boolean>
  /** Snowflake's own text, where there is one. It may quote a row, so it is not enumerable and is never printed. */
  readonly serverMessage?: string
}

const RANKS = { error: 1, warn: 2, info: 3, debug: 4 }
const THRESHOLDS: Record<string, number> = { ...RANKS, off: 0, warning: RANKS.warn, trace: RANKS.debug }

let logger: ((record: LogRecord) => void) | null = null
let hasWarnedOfTarget = false

const setting = (name: string): string => process.env[name]?.trim().toLowerCase() ?? ''

/**
 * Sends this thread's log records to `sink` instead of stderr, or of stdout with `SS_LOG_TARGET=stdout`. `null` undoes that.
 * `SS_LOG_LEVEL` (`off`, `error`, `warn`, `info` or `debug`; default `warn`) decides which records there are.
 */
export function setLogger(sink: ((record: LogRecord) => void) | null): void {
  if (sink != null && typeof sink !== 'function')
    throw failure('InvalidArgument', 'setLogger takes a function or null.')
  logger = sink ?? null
}

export function log(level: LogRecord['level'], message: string, fields: LogRecord['fields'] = {}): void {
  const threshold = THRESHOLDS[setting('SS_LOG_LEVEL')] ?? RANKS.warn
  if (RANKS[level] > threshold) return
  const { serverMessage, ...printable } = fields
  const record = { level, time: new Date(), message, fields: printable }
  if (serverMessage !== undefined) Object.defineProperty(record, 'serverMessage', { value: serverMessage })
  const sink = logger ?? print
  // A broken logger must neither lose the record nor break the pipeline.
  callGuarded(sink, record, () => print(record))
}

function print({ level, time, message, fields }: LogRecord): void {
  const details = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`)
  const target = setting('SS_LOG_TARGET') === 'stdout' ? 'stdout' : 'stderr'
  writeLine(target, `${time.toISOString()} ${level.toUpperCase()} snowfeed: ${message}${details.join('')}\n`)
}

export function warnOfUnknownLogTarget(): void {
  if (hasWarnedOfTarget || ['', 'stdout', 'stderr'].includes(setting('SS_LOG_TARGET'))) return
  hasWarnedOfTarget = true
  log('warn', 'Ignoring SS_LOG_TARGET, which must be stdout or stderr. The default is stderr.')
}

/** For a program whose stdout carries data. It holds for the workers and processes that it starts afterwards too. */
export function keepLogOnStderr(): void {
  process.env.SS_LOG_TARGET = 'stderr'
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
