import { InvalidArgumentError } from 'commander'
import { type CommonFlags, UsageError } from '../common'

export const WRITE_KEYS_VARIABLE = 'SNOWFEED_WRITE_KEYS'

export interface CollectFlags extends Partial<Pick<CommonFlags, 'profile' | 'table'>> {
  writeKey?: string[]
  allowOrigin?: string[]
  trustProxy?: boolean | number
  host: string
  port: number
  spool: string
  spoolMib: number
  drainTimeout: number
}

/** The flag may be repeated, or hold several values with commas between them. */
export const parseList = (text: string, earlier: string[] = []) => [
  ...earlier,
  ...text.split(',').flatMap((item) => item.trim() || []),
]

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text)
  throw new InvalidArgumentError('Give a whole number, 1 or more.')
}

/** This is no parser of the flag, because the message for a bad flag quotes its value. */
export function readWriteKeys({ writeKey }: CollectFlags): Record<string, string> {
  const pairs = writeKey ?? parseList(process.env[WRITE_KEYS_VARIABLE] ?? '')
  const keys = new Map<string, string>()
  for (const pair of pairs) {
    // A key in base64 may end in equals signs, and without a name it must not be taken for one.
    const [, source, key] = /^([^=]+)=([^=].*)$/.exec(pair) ?? []
    if (source === undefined || key === undefined) throw new UsageError('Write each write key as SOURCE=KEY.')
    if (keys.has(source)) throw new UsageError(`The source ${source} has two write keys. Give each key its own name.`)
    keys.set(source, key)
  }
  if (keys.size > 0) return Object.fromEntries(keys)
  throw new UsageError(`Give a write key for each source, with --write-key SOURCE=KEY or in ${WRITE_KEYS_VARIABLE}.`)
}
