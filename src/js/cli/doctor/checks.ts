// Every request goes through the client's own resolver, proxy and roots. Node's would answer a different question.
import { openAccount, StreamingIngestError, setLogger } from '../../core'
import type { Account } from '../../snowflake/account'
import { describeError, formatTableName, profileSource, type TableName } from '../common'
import { forShell } from '../output'
import { givingUpAfter, isHealthy, isStatusAbsent, openTable, printLog } from '../table-client'

type Step = 'profile' | 'key' | 'dns' | 'connection' | 'tls' | 'clock' | 'ingest-host' | 'token' | 'table'

export interface Check {
  step: Step
  result: 'ok' | 'warning' | 'skipped' | 'failed'
  /** For a failure, the cause and the fix. */
  detail: string
}

export interface DoctorFlags {
  profile?: string
  table?: TableName
  timeout: number
}

const MAX_SKEW_SECONDS = 60

/** Reports each step as it ends, and stops at the first failure. */
export async function runChecks(flags: DoctorFlags, report: (check: Check) => void): Promise<void> {
  const checks = new Checks(flags, report)
  try {
    await checks.run()
  } catch (error) {
    report({ step: checks.step, result: 'failed', detail: describeError(error) })
  }
}

/** One call covers several steps, and only its message tells which of them failed. */
const messageMatches = (error: unknown, pattern: RegExp) => error instanceof Error && pattern.test(error.message)

class Checks {
  /** The step that an error is put down to. */
  step: Step = 'profile'

  constructor(
    private readonly flags: DoctorFlags,
    private readonly onCheck: (check: Check) => void,
  ) {}

  async run(): Promise<void> {
    const account = await this.#checkProfile()
    try {
      this.#checkClock(await this.#checkNetwork(account), account)
      await this.#checkIngestHost(account)
      this.step = 'token'
      await account.signIn()
      this.#report(
        'token',
        `Signed in with ${account.identity.role ? `the role ${account.identity.role}` : 'the default role'}`,
      )
    } finally {
      account.close()
    }
    await this.#checkTable()
  }

  #report(step: Step, detail: string, result: Check['result'] = 'ok'): void {
    this.onCheck({ step, result, detail })
  }

  #open(properties?: { url: string }): Promise<Account> {
    return openAccount({ ...profileSource(this.flags.profile), properties, ...givingUpAfter(this.flags.timeout) })
  }

  async #checkProfile(): Promise<Account> {
    // A misspelt property shows only in the log. What is logged later is about retries, and would repeat a failure.
    const warnings: string[] = []
    if (process.env.SS_LOG_LEVEL) printLog()
    else setLogger(({ message }) => warnings.push(message))
    const passProfile = (detail: string) =>
      this.#report('profile', [detail, ...warnings].join(' - '), warnings.length > 0 ? 'warning' : 'ok')

    const account = await this.#open().catch((error: unknown) => {
      if (
        messageMatches(error, /^(The private key|No key was given|Cannot read private_key_file|private_key_file must)/)
      ) {
        passProfile(profileSource(this.flags.profile).profilePath ?? 'From the environment')
        this.step = 'key'
      }
      throw error
    })
    const { method, user, fingerprint } = account.identity
    passProfile(`${account.origin}, for ${account.url}`)
    if (fingerprint) this.#report('key', `${fingerprint}, which DESCRIBE USER ${user} must show as RSA_PUBLIC_KEY_FP`)
    else this.#report('key', `${method} sign-in uses no key`, 'skipped')
    return account
  }

  /** Gives the server's time. */
  async #checkNetwork(account: Account): Promise<string | null> {
    const { host, hostname, protocol } = new URL(account.url)
    const passDns = () => this.#report('dns', hostname)
    const passConnection = () => this.#report('connection', host)
    const serverTime = await account.reach().catch((error: unknown) => {
      if (messageMatches(error, /does not resolve/)) this.step = 'dns'
      else if (messageMatches(error, /TLS certificate/)) {
        passDns()
        passConnection()
        this.step = 'tls'
      } else this.step = 'connection'
      throw error
    })
    passDns()
    passConnection()
    if (protocol === 'https:') this.#report('tls', 'The certificate is trusted')
    else this.#report('tls', 'Plain HTTP, on this machine', 'skipped')
    return serverTime
  }

  #checkClock(serverTime: string | null, { identity }: Account): void {
    this.step = 'clock'
    const skewSeconds = Math.round((Date.now() - Date.parse(serverTime ?? '')) / 1000)
    const problem =
      `This machine's clock is ${Math.abs(skewSeconds)} s ${skewSeconds > 0 ? 'ahead of' : 'behind'} the server's. ` +
      'Turn on time synchronisation (NTP).'
    if (Number.isNaN(skewSeconds)) this.#report('clock', 'The server did not give its time', 'skipped')
    else if (Math.abs(skewSeconds) <= MAX_SKEW_SECONDS)
      this.#report('clock', `Within ${MAX_SKEW_SECONDS} s of the server's`)
    else if (identity.method === 'JWT') throw new Error(`${problem} Key-pair sign-in depends on it.`)
    else this.#report('clock', problem, 'warning')
  }

  async #checkIngestHost(account: Account): Promise<void> {
    this.step = 'ingest-host'
    const url = await account.findIngestHost().catch((error: unknown) => {
      // This is the first request with credentials.
      if (error instanceof StreamingIngestError && error.httpStatusCode === 401) this.step = 'token'
      throw error
    })
    const { host } = new URL(url)
    const ingest = await this.#open({ url })
    try {
      await ingest.reach()
    } catch (error) {
      const cause = (error as Error).message.replace(
        / Check the (account identifier in the url|URL and the network)\./,
        '',
      )
      throw new Error(
        `${cause} Rows go to ${host}, so DNS, firewalls and proxies must allow it as well as the account URL.`,
      )
    } finally {
      ingest.close()
    }
    this.#report('ingest-host', `${host} answers`)
  }

  async #checkTable(): Promise<void> {
    const { profile, table, timeout } = this.flags
    if (!table) return this.#report('table', 'Add --table DB.SCHEMA.TABLE to check one', 'skipped')
    this.step = 'table'
    const client = await openTable({ profile, table }, givingUpAfter(timeout))
    try {
      const { statusCode } = await (await client.getElasticChannel()).getChannelStatus()
      const next = `snowfeed status --table ${forShell(formatTableName(table))} --last-error`
      if (!isHealthy(statusCode)) throw new Error(`The channel's status is ${statusCode}. Run: ${next}`)
    } catch (error) {
      if (!isStatusAbsent(error)) throw error
    } finally {
      await client.close()
    }
    this.#report('table', `${formatTableName(table)} exists, and the role can use its pipe`)
  }
}
