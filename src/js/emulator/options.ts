import { checkCommitDelay, checkDelay } from './delay'
import { isObject } from './json'
import type { EmulatorOptions } from './types'

const OPTIONS: Record<keyof EmulatorOptions, true> = {
  port: true,
  latencyMs: true,
  tls: true,
  commitDelayMs: true,
  tables: true,
  rejectRow: true,
}

const warn = (message: string) => process.emitWarning(message, 'SnowfeedEmulatorWarning')

/** A misspelt key can let a test pass without testing anything. It only warns, as the client's options do. */
export function warnOfUnknownKeys(what: string, given: object, known: object): void {
  for (const key of Object.keys(given).filter((key) => !Object.hasOwn(known, key))) {
    warn(`Ignoring the unknown ${what} ${JSON.stringify(key)}. Use ${Object.keys(known).join(', ')}.`)
  }
}

/** Only a string rejects a row, so a rule that gives `true`, an error or a promise would silently take them all. */
function warningOfOtherResults(rejectRow: NonNullable<EmulatorOptions['rejectRow']>): typeof rejectRow {
  let hasWarned = false
  return (row, table) => {
    const reason = rejectRow(row, table)
    if (reason && typeof reason !== 'string' && !hasWarned) {
      hasWarned = true
      warn(
        'rejectRow returned something other than a string, so the row was taken. Return an error message to reject it.',
      )
    }
    return reason
  }
}

/** Checks the options, except for what `tables` holds, and fills in their defaults. */
export function readOptions(options: EmulatorOptions) {
  if (!isObject(options as unknown)) throw new TypeError('Pass an object with the options, or nothing.')
  warnOfUnknownKeys('option', options, OPTIONS)
  const { port = 0, latencyMs = 0, tls = false, commitDelayMs = 20, rejectRow, tables } = options
  checkDelay('latencyMs', latencyMs)
  checkCommitDelay(commitDelayMs)
  if (rejectRow !== undefined && typeof rejectRow !== 'function') throw new TypeError('rejectRow must be a function.')
  if (!Number.isInteger(port) || port < 0 || port > 65535) throw new RangeError('port must be from 0 to 65535.')
  return { port, latencyMs, tls, commitDelayMs, tables, rejectRow: rejectRow && warningOfOtherResults(rejectRow) }
}
