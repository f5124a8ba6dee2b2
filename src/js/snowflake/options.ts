import { failure, kindOf } from '../errors'
import type { TuningOptions } from '../tuning'

/** The keys of a profile file. They are those of Snowflake's own SDK. An unknown key gets a warning. */
export interface ConnectionProperties {
  /** The account URL, such as `https://myorg-myaccount.snowflakecomputing.com`. Scheme and port are optional. */
  url?: string
  /** The account identifier, such as `myorg-myaccount` or `xy12345.us-east-1`. */
  account?: string
  /** The user's login name. Only key-pair sign-in needs it. */
  user?: string
  /** Default: the user's default role. */
  role?: string
  /** `JWT` (a key pair, the default), `PAT`, `OAUTH` or `SPCS`. */
  authorization_type?: 'JWT' | 'PAT' | 'OAUTH' | 'SPCS' | (string & {})
  /** An RSA key as PEM (PKCS#8, encrypted PKCS#8 or PKCS#1) or bare base64. A literal `\n` counts as a line end. */
  private_key?: string
  /** Tried against the working directory, then beside the profile. Read again when a token is refused. */
  private_key_file?: string
  /** For an encrypted key. */
  private_key_passphrase?: string
  /** For `PAT`. */
  personal_access_token?: string
  /** For `OAUTH`. */
  oauth_client_id?: string
  /** For `OAUTH`. */
  oauth_client_secret?: string
  /** For `OAUTH`. Without it, the client-credentials flow is used. */
  oauth_refresh_token?: string
  /** For External OAuth. Default: Snowflake's own, on the account URL. */
  oauth_token_endpoint?: string
  /** For `SPCS`. Default `/snowflake/session/token`. `SNOWFLAKE_SPCS_TOKEN_PATH` overrides it. */
  spcs_token_path?: string
  /** Added to the User-Agent. Default: `SS_APPLICATION`. 1 to 64 visible ASCII characters, without `(`, `)` or `\`. */
  application?: string
  /** How a `Buffer` is written: `BASE64` (default), `HEX` or `UTF-8`. It must match what the pipe expects. */
  binary_input_format?: 'BASE64' | 'HEX' | 'UTF-8' | (string & {})
}

/** Where Snowflake is, and how to sign in. Names are SQL identifiers: put one in double quotes to keep its case. */
export interface ConnectionOptions {
  /** The database. */
  dbName: string
  /** The schema. */
  schemaName: string
  /** A JSON file of `ConnectionProperties`. Give this, `properties`, or both. */
  profilePath?: string
  /** These override the profile file. */
  properties?: ConnectionProperties | Record<string, unknown>
}

/** For `createTableClient`. */
export interface TableClientOptions extends ConnectionOptions, TuningOptions {
  /** Names the client in logs. Default `snowfeed`. */
  clientName?: string
  /** The table. Snowflake creates its default pipe on first use. */
  tableName: string
}

/** For `createClient`. */
export interface ClientOptions extends ConnectionOptions, TuningOptions {
  /** Names the client in logs. Default `snowfeed`. */
  clientName?: string
  /** A pipe that already exists, or a table's default pipe, `<table>-STREAMING`. */
  pipeName: string
}

export function readName(
  name: string,
  value: unknown,
  code: 'ConfigError' | 'InvalidArgument' = 'ConfigError',
): string {
  // URLs have no way to spell a path segment of one or two dots.
  if (typeof value === 'string' && value.trim() !== '' && value !== '.' && value !== '..') return value
  throw failure(code, `${name} must be a name, not ${typeof value === 'string' ? 'blank or dots' : kindOf(value)}.`)
}

export function defaultPipeOf(tableName: string): string {
  return /^".*"$/s.test(tableName) ? `${tableName.slice(0, -1)}-STREAMING"` : `${tableName}-STREAMING`
}

export function readProfileSource({ profilePath, properties }: Pick<ConnectionOptions, 'profilePath' | 'properties'>) {
  if (profilePath == null && properties == null) {
    throw failure('ConfigError', 'Give profilePath or properties, so that the client knows where to sign in.')
  }
  if (profilePath != null && typeof profilePath !== 'string') {
    throw failure('ConfigError', `profilePath must be a string, not ${kindOf(profilePath)}.`)
  }
  if (properties != null && kindOf(properties) !== 'an object') {
    throw failure('ConfigError', `properties must be an object, not ${kindOf(properties)}.`)
  }
  // A key often comes straight from readFileSync.
  const asText = (value: unknown) => (Buffer.isBuffer(value) || typeof value === 'bigint' ? String(value) : value)
  const entries = Object.entries(properties ?? {}).map(([key, value]) => [key, asText(value)])
  if (process.env.SNOWFLAKE_SPCS_TOKEN_PATH) entries.push(['spcs_token_path', process.env.SNOWFLAKE_SPCS_TOKEN_PATH])
  return { profilePath, properties: Object.fromEntries(entries), workingDir: process.cwd() }
}
