import { setTimeout as delay } from 'node:timers/promises'
import { openAccount } from '../../core'
import type { Account } from '../../snowflake/account'
import { profileSource, storedName } from '../common'

const STATEMENTS = '/api/v2/statements'
/** Long enough for the first refresh of a dynamic table. */
const STATEMENT_TIMEOUT_SECONDS = 3600
/** Someone is waiting, and every command here can be run again. */
const RETRY_TIMEOUT_MS = 60_000
const FIRST_POLL_MS = 25
const SLOWEST_POLL_MS = 2000

/** By column name, which `SHOW` gives in lower case. */
export type Row = Record<string, string | null | undefined>

/** Snowflake took the statement and refused it. */
export class SqlError extends Error {
  readonly code: string

  constructor({ message, code, sqlState }: Record<string, unknown>) {
    super(`${String(message).replace(/\s*\n\s*/g, ' ')} (code ${code}${sqlState ? `, SQL state ${sqlState}` : ''})`)
    this.code = String(code)
  }

  /** Snowflake does not tell a missing object from one that the role may not see. */
  get isNotFound(): boolean {
    return this.code === '002003' || this.code === '002043'
  }
}

interface ResultSet {
  resultSetMetaData?: { rowType?: { name: string }[]; partitionInfo?: unknown[] }
  data?: (string | null)[][]
}

// An answer that cannot be read must not pass for "no rows": teardown would take a schema for empty.
function unreadable(): never {
  throw new Error("The answer is not a result of Snowflake's SQL API. Check the url in the profile.")
}

function statusPath({ statementHandle }: Record<string, unknown>): `/${string}` {
  return typeof statementHandle === 'string' ? `${STATEMENTS}/${encodeURIComponent(statementHandle)}` : unreadable()
}

/** Runs one statement at a time, as the profile's user and role. */
export class SqlApi {
  readonly #account: Account

  constructor(account: Account) {
    this.#account = account
  }

  get url(): string {
    return this.#account.url
  }

  async run(statement: string): Promise<Row[]> {
    const { role: written } = this.#account.identity
    // This field is case-sensitive, unlike a name in SQL.
    const role = written ? storedName(written) : undefined
    let answer = await this.#call(STATEMENTS, { statement, role, timeout: STATEMENT_TIMEOUT_SECONDS })
    for (let waitMs = FIRST_POLL_MS; answer.status === 202; waitMs = Math.min(waitMs * 2, SLOWEST_POLL_MS)) {
      await delay(waitMs)
      answer = await this.#call(statusPath(answer.body))
    }
    const first: ResultSet = answer.body
    const columns = first.resultSetMetaData?.rowType ?? unreadable()
    const partitions = [first.data ?? unreadable()]
    while (partitions.length < (first.resultSetMetaData?.partitionInfo?.length ?? 1)) {
      const next: ResultSet = (await this.#call(`${statusPath(answer.body)}?partition=${partitions.length}`)).body
      partitions.push(next.data ?? unreadable())
    }
    return partitions.flat().map((values) => Object.fromEntries(columns.map(({ name }, at) => [name, values[at]])))
  }

  async #call(path: `/${string}`, body?: object) {
    const answer = await this.#account.sqlApi(path, body)
    if (answer.status === 422) throw new SqlError(answer.body)
    return answer
  }
}

export async function withSqlApi<Result>(
  profile: string | undefined,
  use: (api: SqlApi) => Promise<Result>,
): Promise<Result> {
  const account = await openAccount({ ...profileSource(profile), retryTimeoutMs: RETRY_TIMEOUT_MS })
  try {
    return await use(new SqlApi(account))
  } finally {
    account.close()
  }
}
