// What the subcommands share: flags, exit codes and the way they print.
import { existsSync } from 'node:fs'
import { InvalidArgumentError, Option } from 'commander'
import { DISCOVER, StreamingIngestError, splitTableName } from '../core'
import { storedName } from '../sql/quote'
import { stdout } from './output'

export const EXIT = {
  done: 0,
  /** The work failed, in whole or in part. */
  failed: 1,
  /** The command line was wrong, and nothing was done. */
  usage: 2,
} as const

/** Ends the command with this message and `EXIT.usage`. Any other error ends it with `EXIT.failed`. */
export class UsageError extends Error {}

/** Each part is a SQL identifier as the user wrote it, quotes included, which is how `createTableClient` takes it. */
export interface TableName {
  dbName: string
  schemaName: string
  tableName: string
}

export interface CommonFlags {
  profile?: string
  table: TableName
  json?: boolean
}

export const DEFAULT_PROFILE = 'profile.json'
export const DEFAULT_SPOOL = 'snowfeed-spool'
export const EMULATOR_PROFILE = 'emulator-profile.json'

export function parseTableName(text: string): TableName {
  const { dbName, schemaName, tableName } = splitTableName(text)
  if (dbName && schemaName && tableName) return { dbName, schemaName, tableName }
  throw new InvalidArgumentError(
    'Write it as DB.SCHEMA.TABLE. A part that starts with a digit, or has more than letters, digits, _ and $, ' +
      `needs double quotes that reach past the shell: 'DB.PUBLIC."my events"'.`,
  )
}

export const formatTableName = ({ dbName, schemaName, tableName }: TableName) => `${dbName}.${schemaName}.${tableName}`

export const storedParts = ({ dbName, schemaName, tableName }: TableName) =>
  [dbName, schemaName, tableName].map(storedName)

export function profileOption(description = 'the connection profile'): Option {
  const fallbacks = `SNOWFLAKE_PROFILE, then ${DEFAULT_PROFILE}, then Snowflake's own variables and connections.toml`
  return new Option('--profile <file>', `${description} (default: ${fallbacks})`)
}

/** A profile that was named must exist. Only when none was does the command look where `connect` looks. */
export function profileSource(flag: string | undefined): { profilePath?: string; [DISCOVER]?: true } {
  const profilePath =
    flag ?? (process.env.SNOWFLAKE_PROFILE || (existsSync(DEFAULT_PROFILE) ? DEFAULT_PROFILE : undefined))
  return profilePath === undefined ? { [DISCOVER]: true } : { profilePath }
}

/** Optional, unless `.makeOptionMandatory()` is called on it. */
export function tableOption(description = 'the table'): Option {
  return new Option('--table <DB.SCHEMA.TABLE>', description).argParser(parseTableName)
}

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text)
  throw new InvalidArgumentError('Give a number from 0 to 65535.')
}

export const jsonOption = () => new Option('--json', 'print the report as JSON')

/** For `.addHelpText('after', ...)`. */
export function examples(...commandLines: string[]): string {
  return `\nExample${commandLines.length > 1 ? 's' : ''}:\n${commandLines.map((line) => `  ${line}`).join('\n')}`
}

/** Results go to standard output. */
export function print(text: string): void {
  stdout.write(`${text}\n`)
}

export const printJson = (report: unknown) => print(JSON.stringify(report, null, 2))

/** Problems and progress go to standard error, so that they never mix with a report. */
export function printNote(text: string): void {
  process.stderr.write(`${text}\n`)
}

const PROFILE_FIX = 'Name one with --profile or SNOWFLAKE_PROFILE. snowfeed init and snowfeed emulator write one.'
const URL_FIX = 'If snowfeed init wrote the profile, fill in <ORGANIZATION>-<ACCOUNT>.'

/** The library's messages name its options and properties, which the command's user does not have. */
export const reworded = (message: string) =>
  message
    .replace('Check profilePath.', PROFILE_FIX)
    .replace(
      /^Nothing says where to sign in\..*?, set SNOWFLAKE_PROFILE or/,
      `There is no ${DEFAULT_PROFILE} here. ${PROFILE_FIX} Or set`,
    )
    .replace(/The property url is not a URL\..*/, `$& ${URL_FIX}`)
    .replace("The error's serverMessage says why.", "The server's own words are not shown, since they may quote a row.")
    .replace(/requestTimeoutMs \((\d+ ms)\)/, '$1')
    .replace('Give each writer a channel name of its own.', 'The same load may be running elsewhere.')
    .replace(/ The last offset known to be committed is .*? the offset it gives\./, '')

/** Only the message: a stack, a cause or a server's own text could show a secret or a row. */
export function describeError(error: unknown): string {
  if (error instanceof StreamingIngestError) return `${reworded(error.message)} (${error.errorCode})`
  return error instanceof Error ? error.message : 'An unknown error occurred.'
}

export const printError = (error: unknown) => printNote(`error: ${describeError(error)}`)

/** The first use of a locale takes several milliseconds, and a small count needs none. */
export const count = (amount: number, noun: string) =>
  `${amount < 1000 ? amount : amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`
