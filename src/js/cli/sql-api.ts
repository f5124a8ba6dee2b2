import { setTimeout as delay } from 'node:timers/promises'
import { openAccount } from '../core'
import type { Account } from '../snowflake/account'
import { profileSource, storedName } from './common'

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

  get isForbidden(): boolean {
    return this.code === '003001'
  }

  get needsWarehouse(): boolean {
    return this.code === '000606' || /must specify the warehouse/i.test(this.message)
  }
}

interface ResultSet {
  resultSetMetaData?: { rowType?: { name: string }[]; partitionInfo?: unknown[] }
  data?: (string | null)[][]
}

// An answer that cannot be read must not pass for "no rows": teardown would take a schema for empty.
export function unreadable(): never {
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

  /** As Snowflake stores it. */
  get role(): string | undefined {
    const { role } = this.#account.identity
    return role ? storedName(role) : undefined
  }

  async run(statement: string): Promise<Row[]> {
    const partitions: Row[][] = []
    for await (const partition of this.partitions(statement)) partitions.push(partition)
    return partitions.flat()
  }

  /** Fetches each part of the result only when it is asked for. `warehouse` is a name as Snowflake stores it. */
  async *partitions(statement: string, warehouse?: string): AsyncGenerator<Row[]> {
    // These names are case-sensitive, unlike those in SQL.
    const context = { role: this.role, warehouse }
    let answer = await this.#call(STATEMENTS, { statement, ...context, timeout: STATEMENT_TIMEOUT_SECONDS })
    for (let waitMs = FIRST_POLL_MS; answer.status === 202; waitMs = Math.min(waitMs * 2, SLOWEST_POLL_MS)) {
      await delay(waitMs)
      answer = await this.#call(statusPath(answer.body))
    }
    const first: ResultSet = answer.body
    const columns = first.resultSetMetaData?.rowType ?? unreadable()
    const rowsOf = ({ data }: ResultSet) =>
      (data ?? unreadable()).map((values) => Object.fromEntries(columns.map(({ name }, at) => [name, values[at]])))
    yield rowsOf(first)
    for (let partition = 1; partition < (first.resultSetMetaData?.partitionInfo?.length ?? 1); partition++) {
      yield rowsOf((await this.#call(`${statusPath(answer.body)}?partition=${partition}`)).body)
    }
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
