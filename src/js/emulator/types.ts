/**
 * The calls that the emulator serves: the request for an OAuth access token (`oauth`), the two steps of the handshake
 * (`hostname`, `token`), `:pipe-info`, the `open` and `drop` of a Named channel, an append of rows to either kind of
 * channel, `:bulk-channel-status`, a statement or a poll of the SQL API or a driver (`sql`), and Snowpipe's
 * `insertFiles`, `insertReport` and `loadHistoryScan` (`files`). Anything else is `other`. More kinds may be added.
 */
export type RequestKind =
  'oauth' | 'hostname' | 'token' | 'pipe-info' | 'open' | 'append' | 'drop' | 'status' | 'sql' | 'files' | 'other'

/** An entry of {@link EmulatorOptions.tables}. What `defineTable` returns is one. */
export interface EmulatorTable {
  /** `TABLE`, `SCHEMA.TABLE` or `DB.SCHEMA.TABLE`. A missing part matches any. */
  readonly name: string
  /** Each column's type as in DDL, such as `'NUMBER(10,2) NOT NULL'`. */
  readonly columns: Readonly<Record<string, string>>
  /**
   * Set `'keep'` for a table with schema evolution, which adds a column for a new key. Default: `'refuse'`, with which
   * the emulator ignores such a key and stores the rest of the row. Only a client refuses it.
   */
  readonly unknownKeys?: 'refuse' | 'keep'
}

/** Options of {@link startEmulator}. */
export interface EmulatorOptions {
  /** The port on 127.0.0.1. Default: any free one. Set it to come back on the address of an emulator that closed. */
  port?: number
  /** Delays every answer by this many milliseconds, to stand in for a distant region. Default: 0. */
  latencyMs?: number
  /** Serves HTTPS with a certificate that chains to {@link Emulator.caFile}, for a client that needs TLS. Default: false. */
  tls?: boolean
  /**
   * How many milliseconds after a Named append its rows and its offset commit, and after `insertFiles` a file
   * loads. Default: 20. The service takes far longer, so raise it to test what happens in between. With `Infinity`,
   * nothing commits.
   */
  commitDelayMs?: number
  /**
   * The account's tables, as `defineTable` returns them. Each rejects and converts values as its columns would in
   * Snowflake. With this option, even if it is empty, a table that is neither here nor created through the SQL API
   * gets a 404. Default: any table exists on first use, and takes every row.
   */
  tables?: readonly EmulatorTable[]
  /**
   * A rule of your own, asked before the columns are: return an error message to reject the row. The append still
   * succeeds, and the error shows in the channel's status or the file's report. Default: every row is taken.
   * @param table The row's table, as `DB.SCHEMA.TABLE`.
   */
  rejectRow?: (row: Record<string, unknown>, table: string) => string | undefined
}

/** A row that was acknowledged and then not stored. */
export interface RejectedRow {
  /** The row as it was sent. A number that JavaScript cannot hold is a string of its digits. */
  row: Record<string, unknown>
  /** The column that refused it, as the table stores the name. Null if no column did. */
  column: string | null
  /** The error message, which may quote the value. */
  reason: string
}

/** A request that arrived whole. Its body is not kept. */
export interface RecordedRequest {
  /** Which call this is. */
  kind: RequestKind
  /** The HTTP method, in upper case. */
  method: string
  /** The path as sent, still percent-encoded, without the query. */
  path: string
  /** The decoded query, such as `requestId` and `retryCount`. */
  query: Record<string, string>
  /** The headers, with lower-case names. */
  headers: Record<string, string>
  /** The size of the body in bytes as sent, so after compression. */
  bodyBytes: number
  /** For an append, the rows in its body, whether stored or not. 0 for other calls and for an unreadable body. */
  rowCount: number
  /** The HTTP status of the answer, or null while there is none (a delay, a hang, a reset). */
  status: number | null
  /** `performance.now()` when the body had arrived, in milliseconds. Fake timers can only move it forward. */
  receivedAtMs: number
}

/** What to do to matching requests. Give at most one of `status` (with `body`), `reset` and `hang`. */
export interface Fault {
  /** The kinds of request to match. Default: `'append'`. */
  on?: RequestKind | RequestKind[] | 'all'
  /** Narrows the match, synchronously. A request for which it returns false uses up none of `times`. Default: every request. */
  when?: (request: RecordedRequest) => boolean
  /** How many requests to apply it to. Default: 1. May be `Infinity`. */
  times?: number
  /** Answers with this HTTP status, from 200 to 599. Default: the normal answer, or 200 if there is a `body`. */
  status?: number
  /** The body of that answer. A string goes as it is, an object as JSON. Default: empty. */
  body?: string | object
  /** Headers to add to the answer, such as `Retry-After`. Default: none. */
  headers?: Record<string, string>
  /** Resets the connection instead of answering. Default: false. */
  reset?: boolean
  /** Never answers, and leaves the connection open. Default: false. */
  hang?: boolean
  /**
   * Whether the fault applies before or after the request took effect. Default: `'before'`.
   * Use `'after'` for a lost reply: the rows are stored, and the client cannot know.
   */
  stage?: 'before' | 'after'
  /** Waits this many milliseconds at `stage`, then fails or carries on as normal. Default: 0. */
  delayMs?: number
  /** Every scoped token issued so far expires before the request is served, to test a refresh. Default: false. */
  expireTokens?: boolean
  /**
   * This Named append commits this many milliseconds later than usual, and later appends queue behind it. `Infinity`
   * holds it until a reopen or a failover discards it. It delays the files of an `insertFiles` too. Default: 0.
   */
  commitDelayMs?: number
  /**
   * The Named channels in the request lose their uncommitted rows, and commit nothing more until they are reopened.
   * They still look healthy and answer 200. An Elastic append uses the fault up and loses nothing. Default: false.
   */
  loseUncommitted?: boolean
  /**
   * Like `loseUncommitted`, but this code, such as `'ERR_CHANNEL_MUST_BE_REOPENED'`, is the channels' status and
   * their 409 answer to appends until they are reopened. Default: none.
   */
  invalidate?: string
  /**
   * Starts a failover of this many milliseconds, during which the ingest host answers 410. Every Named channel loses
   * its uncommitted rows and must be reopened. The ingest host moves to a new port, and the old one answers 410 for
   * good. Default: no failover.
   */
  failoverMs?: number
}

/** A running emulator. */
export interface Emulator {
  /** The account URL, such as `http://127.0.0.1:41234`. */
  url: string
  /**
   * Client properties that sign in with a key pair: `url`, `account`, `user`, `role` and `private_key`. They also hold
   * `personal_access_token`, `oauth_client_id`, `oauth_client_secret`, `oauth_refresh_token` and `spcs_token_path`; set
   * `authorization_type` to `'PAT'`, `'OAUTH'` or `'SPCS'` to use those. Credentials last as long as the process.
   */
  properties: Record<string, string>
  /** With `tls`, a PEM file for `SSL_CERT_FILE` or `NODE_EXTRA_CA_CERTS`. It is removed when the process exits. */
  caFile: string | undefined
  /** The directory that stands in for every stage: copy a file into it to upload it. `close` removes it. */
  readonly stageDir: string
  /**
   * The committed rows in order of commit, duplicates included. Each call parses them again. It works after `close`.
   * A table with columns gives what it stored, under the keys as they were sent. A value that it left unchanged is as
   * it was sent, and a NUMBER that JavaScript cannot hold is a string of its digits.
   * @param table `TABLE` (in any schema) or `DB.SCHEMA.TABLE`. Unquoted parts are case-insensitive.
   */
  rows(table: string): Record<string, unknown>[]
  /** With `raw`, each row's JSON text as it arrived, which keeps the digits of large numbers. */
  rows(
    table: string,
    options: {
      /** Gives text instead of objects. */
      raw: true
    },
  ): string[]
  /**
   * The rows that a column or `rejectRow` rejected, in order of commit. It works after `close`.
   * @param table As for `rows`.
   */
  rejectedRows(table: string): RejectedRow[]
  /** Every request so far, oldest first. The array is live; set its `length` to 0 to forget them. */
  requests: RecordedRequest[]
  /**
   * Adds a fault. Faults are tried in the order they were added, and only the first match applies.
   * @returns A function that removes the fault.
   */
  fault(fault: Fault): () => void
  /**
   * Forgets rows, rejected rows, requests and faults, for use between tests. Tables, sign-ins, channels and their
   * offsets and counts stay, so open clients carry on. Rows that wait for their commit are committed and forgotten.
   * A failover ends, but a channel that a fault broke stays broken until it is reopened.
   */
  reset(): void
  /** Stops listening and destroys every connection, hung or not. Calling it again does nothing. */
  close(): Promise<void>
}
