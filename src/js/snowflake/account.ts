import { withBridge } from '../pipeline/open-lane'
import { readTuning } from '../tuning'
import { type LoadedProfile, loadProfile } from './load'
import type { ClientOptions } from './options'

/** The account behind a profile, for the `snowfeed` command. It shares the client's sign-in, retries, roots and proxy. */
export interface Account extends LoadedProfile {
  /** One request with no credentials. Gives the server's `Date` header. */
  reach(): Promise<string | null>
  /** Gives its URL. */
  findIngestHost(): Promise<string>
  /** Gets a token for the ingest host. */
  signIn(): Promise<void>
  /** Posts `body` under a request id, or gets `path`, with retries. The status is 200, 202 or 422; others reject. */
  sqlApi(path: `/${string}`, body?: object): Promise<{ status: number; body: Record<string, unknown> }>
  close(): void
}

/** Reads the profile and the key, and makes no request. */
export function openAccount(options: Omit<ClientOptions, 'dbName' | 'schemaName' | 'pipeName'>): Promise<Account> {
  const tuning = readTuning(options)
  // No call here is about a pipe.
  const noPipe = { dbName: '-', schemaName: '-', pipeName: '-' }
  return withBridge('snowfeed', tuning, async (bridge) => ({
    ...(await loadProfile(bridge, { ...options, ...noPipe }, tuning)),
    reach: () => bridge.call({ call: 'reach' }),
    findIngestHost: () => bridge.call({ call: 'findIngestHost' }),
    signIn: () => bridge.call({ call: 'signIn' }),
    sqlApi: (path, body) => bridge.call({ call: 'sqlApi', path, body }),
    close: () => bridge.release(),
  }))
}
