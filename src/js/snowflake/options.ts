import type { TuningOptions } from '../tuning'

/** The keys of a profile file. They are those of Snowflake's own SDK. An unknown key gets a warning. */
export interface ConnectionProperties {
  /** The account URL, such as `https://myorg-myaccount.snowflakecomputing.com`. Scheme and port are optional.
   * Default: it follows from `host`, or else from `account`. */
  url?: string
  /** The account's host name, in place of `url`. It is not read if `url` is set. */
  host?: string
  /** For `host`: `https` (the default) or `http`, in any letter case. Plain `http` is for loopback only. */
  scheme?: 'https' | 'http' | (string & {})
  /** For `host`: 1 to 65535. Default: the scheme's own, so 443 for `https`. */
  port?: number | string
  /** The account identifier, such as `myorg-myaccount`, `myorg.myaccount` or `xy12345.us-east-1`. */
  account?: string
  /** The user's login name. Only key-pair sign-in needs it. */
  user?: string
  /** Default: the user's default role. */
  role?: string
  /** `JWT` (a key pair, the default), `PAT`, `OAUTH` or `SPCS`. */
  authorization_type?: 'JWT' | 'PAT' | 'OAUTH' | 'SPCS' | (string & {})
  /** An RSA key as PEM (PKCS#8, encrypted PKCS#8 or PKCS#1) or base64 of the key or of the PEM. A literal `\n` counts as a line end. */
  private_key?: string
  /** Tried against the working directory, then beside the profile. `~/` expands. It is read again at each sign-in. */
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
  /** For `OAUTH`: the scope to ask the identity provider for. Default: `session:role:<role>`. */
  oauth_scope?: string
  /** For `OAUTH`. Default `true`. With `false`, no scope is sent, for a provider that refuses one. */
  oauth_include_scope?: boolean | 'true' | 'false'
  /** For `SPCS`. Default `/snowflake/session/token`. `SNOWFLAKE_SPCS_TOKEN_PATH` overrides it. */
  spcs_token_path?: string
  /** For `SPCS`: a second token, which is sent if its file exists. Default `/snowflake/session/spcs_token`.
   * `SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH` overrides it. */
  spcs_service_token_path?: string
  /** Added to the User-Agent. Default: `SS_APPLICATION`. 1 to 64 visible ASCII characters, without `(`, `)` or `\`. */
  application?: string
  /** How a `Buffer` is written: `BASE64`, `HEX` or `UTF-8`. Default: what the pipe expects, or for files `BASE64`. */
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
