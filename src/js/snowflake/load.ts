import type { BinaryInputFormat } from '../encode/special'
import type { Bridge } from '../native/bridge'
import { describeEnvironment } from '../native/environment'
import type { Tuning } from '../tuning'
import { type ClientOptions, readName, readProfileSource } from './options'

/** What a profile says, without its secrets. */
export interface LoadedProfile {
  binaryInputFormat: BinaryInputFormat
  url: string
  identity: {
    method: 'JWT' | 'PAT' | 'OAUTH' | 'SPCS'
    role: string | null
    /** These three come with a key pair. */
    account?: string
    user?: string
    fingerprint?: string
  }
}

/** Has Rust read the profile and the key for this bridge. It makes no request. */
export function loadProfile(bridge: Bridge, options: ClientOptions, tuning: Tuning, tableName?: string) {
  const target = {
    dbName: readName('dbName', options.dbName),
    schemaName: readName('schemaName', options.schemaName),
    pipeName: readName('pipeName', options.pipeName),
    tableName,
  }
  const source = readProfileSource(options)
  const defaultApplication = process.env.SS_APPLICATION || null
  return bridge.call<LoadedProfile>({
    call: 'load',
    options: { target, source, tuning, defaultApplication, ...describeEnvironment() },
  })
}
