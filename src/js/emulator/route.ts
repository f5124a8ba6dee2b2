import type { Call } from './call'
import type { CommitLog } from './commit-log'
import type { Credentials } from './credentials'
import type { FileLoads } from './files/loads'
import type { Hosts } from './hosts'
import type { NamedChannel } from './named-channel'
import type { Pipes } from './pipes'
import type { Reply } from './reply'
import type { ScopedTokens } from './scoped-tokens'
import type { Statements } from './sql/statements'
import type { EmulatorOptions, Fault, RequestKind } from './types'

/** The state of one emulator, which its routes share. */
export interface AccountState {
  credentials: Credentials
  tokens: ScopedTokens
  pipes: Pipes
  commitLog: CommitLog
  statements: Statements
  loads: FileLoads
  hosts: Hosts
  commitDelayMs: number
  rejectRow: EmulatorOptions['rejectRow']
}

export interface Route {
  kind: RequestKind
  method: string
  path: RegExp
  /** Checks the caller's credentials, takes effect and answers, or throws an `HttpError`. */
  serve(call: Call, account: AccountState, fault: Fault): Reply
  /** The channels that a fault on this call affects. May throw an `HttpError`. */
  namedChannels?(call: Call, account: AccountState): NamedChannel[]
}
