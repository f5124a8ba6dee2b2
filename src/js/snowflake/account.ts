import { ConnectionCore } from '../channel/connection-core'
import type { LoadedProfile } from '../native/messages'
import { readTuning, type TuningOptions } from '../tuning'
import { loadProfile, type ProfileOptions } from './profile'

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
export function openAccount(options: ProfileOptions & TuningOptions): Promise<Account> {
  return ConnectionCore.open({ name: 'snowfeed', tuning: readTuning(options) }, async ({ bridge }) => ({
    ...loadProfile(bridge, options),
    reach: () => bridge.call('Reach', {}),
    findIngestHost: () => bridge.call('FindIngestHost', {}),
    signIn: async () => void (await bridge.call('SignIn', { isOptional: false })),
    sqlApi: async (path, request) => {
      const [status, body] = await bridge.call('SqlApi', { path, body: (request ?? null) as never })
      return { status, body: body as Record<string, unknown> }
    },
    close: () => bridge.release(),
  }))
}
