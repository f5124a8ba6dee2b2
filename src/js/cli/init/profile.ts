import { InvalidArgumentError } from 'commander'
import type { Kit } from '../../sql/manifest'
import { kitNames } from '../../sql/names'
import { readText } from '../deploy/kit-files'
import { PRIVATE_KEY_FILE } from './key'

const SNOWFLAKE_HOST = /\.snowflakecomputing\.(com|cn)$/i
const ACCOUNT_FORM = 'Write it as ORGANIZATION-ACCOUNT, or give the account URL with --url.'

export function parseAccount(text: string): string {
  // ORGANIZATION.ACCOUNT is how SQL spells it, and would sign in as the organization. A region has a hyphen.
  const isSqlSpelling = /^\w+\.(?!privatelink$)\w+$/i.test(text)
  if (/^\w[\w-]*(\.[\w-]+)*$/.test(text) && !isSqlSpelling && !SNOWFLAKE_HOST.test(text)) return text
  throw new InvalidArgumentError(ACCOUNT_FORM)
}

export function parseUrl(text: string): string {
  if (/^\w+-[\w-]+$/.test(text))
    throw new InvalidArgumentError('This looks like an account identifier. Give it with --account.')
  const withScheme = text.includes('://') ? text : `https://${text}`
  const url = URL.canParse(withScheme) ? new URL(withScheme) : undefined
  if (url && /^https?:$/.test(url.protocol) && url.hostname !== 'app.snowflake.com') return url.origin
  throw new InvalidArgumentError(
    "Give the account URL, not the web interface's: https://ORGANIZATION-ACCOUNT.snowflakecomputing.com.",
  )
}

function accountIn(url: string): string | undefined {
  const { hostname } = new URL(url)
  return SNOWFLAKE_HOST.test(hostname) ? hostname.split('.')[0] : undefined
}

const urlOf = (account: string) => `https://${account.toLowerCase().replaceAll('_', '-')}.snowflakecomputing.com`

const PLACEHOLDER = '<ORGANIZATION>-<ACCOUNT>'

export interface Address {
  account?: string
  url?: string
}

/** The placeholder is not a valid host name, so nothing is sent anywhere until it is filled in. */
function addressOf(given: Address): Required<Address> {
  const account = given.account ?? (given.url && accountIn(given.url))
  return {
    account: account ?? PLACEHOLDER,
    url: given.url ?? (account ? urlOf(account) : `https://${PLACEHOLDER}.snowflakecomputing.com`),
  }
}

const printed = (properties: object) => `${JSON.stringify(properties, null, 2)}\n`

export const hasPlaceholder = (profile: string): boolean => profile.includes(PLACEHOLDER)

function identityOf(kit: Kit): { user: string; role: string } {
  const { user, producer } = kitNames(kit)
  return { user, role: producer }
}

export const newProfile = (kit: Kit, given: Address): string =>
  printed({ ...addressOf(given), ...identityOf(kit), private_key_file: PRIVATE_KEY_FILE })

function readProperties(path: string): Address {
  try {
    const properties = JSON.parse(readText(path))
    if (typeof properties === 'object' && properties !== null) return properties
  } catch {}
  // The parser's message would quote the file, which may hold a secret.
  throw new Error(`${path} is not a JSON object, so it cannot be updated. Fix it, or delete it.`)
}

/** A profile that exists changes only with another `--account` or `--url`, or for a kit that has a new name. */
export function keptProfile(path: string, given: Address, renamed: Kit | undefined): string {
  const text = readText(path)
  if (given.account === undefined && given.url === undefined && !renamed) return text
  const properties = readProperties(path)
  const isNew = (field: keyof Address) =>
    given[field] !== undefined && (given[field] !== properties[field] || hasPlaceholder(text))
  const isMoved = isNew('account') || isNew('url')
  if (!isMoved && !renamed) return text
  const { account, url } = addressOf(given)
  const address = { account: account === PLACEHOLDER ? properties.account : account, url }
  return printed({ ...properties, ...(isMoved && address), ...(renamed && identityOf(renamed)) })
}
