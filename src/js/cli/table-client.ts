import { InvalidArgumentError, Option } from 'commander'
import { createTableClient, StreamingIngestError, setLogger } from '../core'
import type { LogRecord } from '../log'
import type { TuningOptions } from '../tuning'
import { type CommonFlags, printNote, profileSource, reworded } from './common'

const MAX_SECONDS = 86_400

export const openTable = ({ profile, table }: Pick<CommonFlags, 'profile' | 'table'>, tuning?: TuningOptions) =>
  createTableClient({ ...table, ...profileSource(profile), ...tuning })

/** Bounds every wait of a client, for a command that someone is watching. */
export function givingUpAfter(seconds: number): TuningOptions {
  const ms = Math.ceil(seconds * 1000)
  return { connectTimeoutMs: ms, requestTimeoutMs: ms, retryTimeoutMs: ms }
}

export function secondsOption(name: string, description: string, byDefault: number, least = 0.1): Option {
  return new Option(`${name} <seconds>`, description).default(byDefault).argParser((text) => {
    const seconds = Number(text)
    if (text.trim() !== '' && seconds >= least && seconds <= MAX_SECONDS) return seconds
    throw new InvalidArgumentError(`Give a number of seconds from ${least} to ${MAX_SECONDS}.`)
  })
}

/** Prints the client's log, except its note on rejected rows: the commands report those themselves. */
export function printLog(note = printNote): void {
  setLogger(({ level, message, fields }: LogRecord) => {
    if ('rowsErrorCount' in fields) return
    const details = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`)
    note(`${level}: ${reworded(message)}${details.join('')}`)
  })
}

export const isHealthy = (statusCode: string | null) =>
  statusCode === null || ['SUCCESS', 'ACTIVE'].includes(statusCode)

/** The table is there, but its Elastic channel has had no row yet. */
export const isStatusAbsent = (error: unknown) =>
  error instanceof StreamingIngestError && error.errorCode === 'ChannelNotFound'
