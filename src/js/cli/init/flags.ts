import { InvalidArgumentError } from 'commander'
import { defineTable, splitTableName } from '../../core'
import type { KitOptions } from '../../sql/manifest'
import { KIT_NAME } from '../../sql/names'
import { storedName } from '../../sql/quote'
import type { TemplateName } from '../../sql/templates'
import { type CommonFlags, describeError } from '../common'
import type { ReadFlags } from '../rows/flags'
import type { Address } from './profile'

/** A ClickHouse DateTime ends in 2106, and a later expiry wraps around into the past. */
const MAX_TTL_DAYS = 10_000
/** Snowflake's limit for one integration. */
const MAX_RECIPIENTS = 50

export interface InitFlags extends Address, ReadFlags, Omit<KitOptions, 'targetLagMinutes'> {
  template?: TemplateName
  sample?: string
  key?: string
  time?: string
  type?: [column: string, type: string][]
  table?: CommonFlags['table']
  name?: string
  sameKit?: boolean
  dir: string
  force?: boolean
}

export function parseDays(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_TTL_DAYS) return Number(text)
  throw new InvalidArgumentError(`Give a whole number of days, from 1 to ${MAX_TTL_DAYS}.`)
}

/** The flag may be repeated. A name may hold `=`, and so may a default, so the first split that gives a type counts. */
export function parseColumnType(text: string, earlier: [string, string][] = []): [string, string][] {
  let problem = 'Write it as COLUMN=TYPE, such as zip=STRING.'
  for (const { index } of text.matchAll(/(?<=.)=/gs)) {
    const [column, type] = [text.slice(0, index), text.slice(index + 1).trim()]
    try {
      defineTable('SAMPLE', { [column]: type })
      return [...earlier, [column, type]]
    } catch (error) {
      problem = describeError(error).replace(' of SAMPLE', '')
    }
  }
  throw new InvalidArgumentError(problem)
}

export function parseKitName(text: string): string {
  if (KIT_NAME.test(text.toUpperCase())) return text.toUpperCase()
  throw new InvalidArgumentError('Use at most 200 letters, digits and underscores, and start with a letter.')
}

export function parseSchema(text: string): [database: string, schema: string] {
  const { dbName, schemaName: database, tableName: schema } = splitTableName(text)
  if (!dbName && database && schema) return [storedName(database), storedName(schema)]
  throw new InvalidArgumentError('Write it as DB.SCHEMA.')
}

/** The flag may be repeated, or hold several addresses. */
export function parseEmails(text: string, earlier: string[] = []): string[] {
  const emails = [...new Set([...earlier, ...text.split(',').map((email) => email.trim())])]
  if (emails.length <= MAX_RECIPIENTS && emails.every((email) => /^[^\s@<>;]+@[^\s@<>;]+\.[^\s@<>;]+$/.test(email)))
    return emails
  throw new InvalidArgumentError(`Give up to ${MAX_RECIPIENTS} email addresses, with commas between them.`)
}
