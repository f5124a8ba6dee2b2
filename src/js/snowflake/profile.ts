import { homedir } from 'node:os'
import { join } from 'node:path'
import { failure, kindOf } from '../errors'
import type { Bridge } from '../native/bridge'
import type { Discovery, LoadedProfile } from '../native/messages'

/** The `snowfeed` command sets this on a client's options, so that it looks for a profile as `connect` does. */
export const DISCOVER = Symbol('discover')

const OVERRIDING_VARIABLES = {
  spcs_token_path: 'SNOWFLAKE_SPCS_TOKEN_PATH',
  spcs_service_token_path: 'SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH',
}

export interface ProfileOptions {
  profilePath?: string | undefined
  properties?: object | undefined
  connectionName?: string | undefined
  [DISCOVER]?: boolean
}

/** Has Rust read the profile and the key. It makes no request. */
export function loadProfile(bridge: Bridge, options: ProfileOptions): LoadedProfile {
  const { profilePath = null, properties, connectionName = null } = options
  for (const [name, value] of Object.entries({ profilePath, connectionName })) {
    if (value !== null && typeof value !== 'string')
      throw failure('ConfigError', `${name} must be a string, not ${kindOf(value)}.`)
  }
  if (properties != null && kindOf(properties) !== 'an object') {
    throw failure('ConfigError', `properties must be an object, not ${kindOf(properties)}.`)
  }
  if (profilePath === null && properties == null && !options[DISCOVER]) {
    throw failure('ConfigError', 'Give profilePath or properties, so that the client knows where to sign in.')
  }
  const entries = Object.entries(properties ?? {}).map(([key, value]) => [key, asText(key, value)])
  for (const [key, variable] of Object.entries(OVERRIDING_VARIABLES)) {
    if (process.env[variable]) entries.push([key, process.env[variable]])
  }
  const home = homeOrNone()
  const discovery = options[DISCOVER] ? describeEnvironment(connectionName, home) : null
  const workingDir = workingDirOrNone()
  const source = { profilePath, discovery, properties: Object.fromEntries(entries), workingDir, home }
  return bridge.query('LoadProfile', { source, defaultApplication: process.env.SS_APPLICATION || null })
}

/** A secret often comes straight from readFileSync. A key's bytes may be DER, which only base64 carries whole. */
function asText(key: string, value: unknown): unknown {
  if (Buffer.isBuffer(value)) return value.toString(key === 'private_key' ? 'base64' : 'utf8')
  return typeof value === 'bigint' ? String(value) : value
}

function describeEnvironment(connectionName: string | null, home: string): Discovery {
  const { env, platform } = process
  const variables = Object.entries(env).filter(([name]) => /^(SNOWFLAKE_|PRIVATE_KEY_PASSPHRASE$)/.test(name))
  const usual = {
    win32: env.LOCALAPPDATA || join(home, 'AppData/Local'),
    darwin: join(home, 'Library/Application Support'),
  }
  const configHome = usual[platform as keyof typeof usual] ?? (env.XDG_CONFIG_HOME || join(home, '.config'))
  const configDirs = env.SNOWFLAKE_HOME
    ? [env.SNOWFLAKE_HOME.replace(/^~(?=$|[/\\])/, () => home)]
    : [join(home, '.snowflake'), join(configHome, 'snowflake')]
  return { connectionName, variables: Object.fromEntries(variables) as Record<string, string>, configDirs }
}

/** The directory may have been deleted, which matters only to a relative path. */
function workingDirOrNone(): string {
  try {
    return process.cwd()
  } catch {
    return ''
  }
}

/** A container's user may have no home. */
function homeOrNone(): string {
  try {
    return homedir()
  } catch {
    return '/'
  }
}
