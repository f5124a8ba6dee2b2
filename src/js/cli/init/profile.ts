import { createPrivateKey, createPublicKey, generateKeyPairSync } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { InvalidArgumentError } from 'commander'
import type { KitNames } from '../../sql/names'

export const PRIVATE_KEY_FILE = 'producer_key.p8'
export const PUBLIC_KEY_FILE = 'producer_key.pub'

const SNOWFLAKE_HOST = /\.snowflakecomputing\.(com|cn)$/i
const ACCOUNT_FORM = 'Write it as ORGANIZATION-ACCOUNT, or give the account URL with --url.'

export function parseAccount(text: string): string {
  // ORGANIZATION.ACCOUNT is how SQL spells it, and would sign in as the organization. A region has a hyphen.
  const isSqlSpelling = /^\w+\.(?!privatelink$)\w+$/i.test(text)
  if (/^\w[\w-]*(\.[\w-]+)*$/.test(text) && !isSqlSpelling && !SNOWFLAKE_HOST.test(text)) return text
  throw new InvalidArgumentError(ACCOUNT_FORM)
}

export function parseUrl(text: string): string {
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

/** The placeholder is not a valid host name, so nothing is sent anywhere until it is filled in. */
export function profileFor({ user, producer }: KitNames, given: { account?: string; url?: string }) {
  const account = given.account ?? (given.url && accountIn(given.url))
  const properties = {
    account: account ?? '<ORGANIZATION>-<ACCOUNT>',
    url: given.url ?? (account ? urlOf(account) : 'https://<ORGANIZATION>-<ACCOUNT>.snowflakecomputing.com'),
    user,
    role: producer,
    private_key_file: PRIVATE_KEY_FILE,
  }
  return { text: `${JSON.stringify(properties, null, 2)}\n`, hasPlaceholder: !account }
}

function readPrivateKey(path: string) {
  try {
    const key = createPrivateKey({ key: readFileSync(path), passphrase: '' })
    if (key.asymmetricKeyType === 'rsa') return key
  } catch {}
  throw new Error(`${path} cannot be read as an unencrypted RSA key. Move it away to get a new one.`)
}

/** A private key that exists is kept: it may be in use, and it cannot be made again. */
export function keyPairAt(path: string) {
  const isNew = !existsSync(path)
  const privateKey = isNew ? generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey : readPrivateKey(path)
  const publicKey = createPublicKey(privateKey)
  return {
    newPrivatePem: isNew ? String(privateKey.export({ type: 'pkcs8', format: 'pem' })) : undefined,
    publicPem: String(publicKey.export({ type: 'spki', format: 'pem' })),
    publicBase64: publicKey.export({ type: 'spki', format: 'der' }).toString('base64'),
  }
}
