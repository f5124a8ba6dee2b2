import { processCertificates } from './certificates'
import { CommitLog } from './commit-log'
import { ACCOUNT, OAUTH_CLIENT_ID, processCredentials, ROLE, USER } from './credentials'
import { FileLoads } from './files/loads'
import { Hosts } from './hosts'
import { listen } from './listener'
import { readOptions } from './options'
import { Pipes } from './pipes'
import { ScopedTokens } from './scoped-tokens'
import { Service } from './service'
import { Catalog } from './sql/catalog'
import { readDeclarations } from './sql/declarations'
import { Statements } from './sql/statements'
import type { Emulator, EmulatorOptions } from './types'

export type {
  Emulator,
  EmulatorOptions,
  EmulatorTable,
  Fault,
  RecordedRequest,
  RejectedRow,
  RequestKind,
} from './types'

/**
 * Starts a local Snowpipe Streaming server on 127.0.0.1, for tests. Without `tables`, any table exists on first use.
 * Rows stay in memory. The server keeps the process alive until it is closed.
 *
 * @example
 * const emulator = await startEmulator()
 * const snowflake = connect({ properties: emulator.properties })
 * await snowflake.table('DB.PUBLIC.EVENTS').appendRowWithWait({ ID: 1 })
 * emulator.rows('EVENTS') // [{ ID: 1 }]
 * await snowflake.close()
 * await emulator.close()
 */
export async function startEmulator(options: EmulatorOptions = {}): Promise<Emulator> {
  const { port, latencyMs, tls, commitDelayMs, rejectRow, tables } = readOptions(options)
  const catalog = new Catalog(tables === undefined ? [] : readDeclarations(tables))

  const [credentials, certificates] = await Promise.all([processCredentials(), tls ? processCertificates() : undefined])
  const commitLog = new CommitLog()
  const pipes = new Pipes(catalog, commitLog, tables === undefined)
  const hosts = new Hosts((port, handle) => listen(port, certificates, handle))
  const tokens = new ScopedTokens()
  const loads = new FileLoads(commitLog, rejectRow)
  const statements = new Statements(catalog, loads.stage)
  const account = { credentials, pipes, commitLog, statements, loads, tokens, hosts, commitDelayMs, rejectRow }
  const service = new Service(account, latencyMs)
  const url = await service.listen(port)

  function rows(table: string): Record<string, unknown>[]
  function rows(table: string, options: { raw: true }): string[]
  function rows(table: string, options?: { raw: true }): unknown[] {
    return options?.raw ? commitLog.lines(table) : commitLog.rows(table)
  }

  return {
    url,
    properties: {
      url,
      account: ACCOUNT,
      user: USER,
      role: ROLE,
      private_key: credentials.privateKeyPem,
      personal_access_token: credentials.personalAccessToken,
      oauth_client_id: OAUTH_CLIENT_ID,
      oauth_client_secret: credentials.oauthClientSecret,
      oauth_refresh_token: credentials.oauthRefreshToken,
      spcs_token_path: credentials.spcsTokenFile,
    },
    caFile: certificates?.caFile,
    get stageDir() {
      return loads.stage.dir
    },
    rows,
    rejectedRows: (table) => commitLog.rejectedRows(table),
    requests: service.requests,
    fault: (fault) => service.faults.add(fault),
    reset: () => service.reset(),
    close: () => service.close(),
  }
}
