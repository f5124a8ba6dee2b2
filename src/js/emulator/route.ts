import type { Call } from './call'
import type { Catalog } from './catalog'
import type { Credentials } from './credentials'
import type { FileLoads } from './files/loads'
import type { Hosts } from './hosts'
import type { Ledger } from './ledger'
import type { NamedChannel } from './named-channel'
import type { Reply } from './reply'
import type { ScopedTokens } from './scoped-tokens'
import type { Statements } from './sql/statements'
import type { EmulatorOptions, Fault, RequestKind } from './types'

/** The state of one emulator, which its routes share. */
export interface AccountState {
  credentials: Credentials
  tokens: ScopedTokens
  catalog: Catalog
  ledger: Ledger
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
  /** Checks the caller's credentials, takes effect and answers, or throws a `Refusal`. */
  serve(call: Call, account: AccountState, fault: Fault): Reply
  /** The channels that a fault on this call affects. May throw a `Refusal`. */
  namedChannels?(call: Call, account: AccountState): NamedChannel[]
}
