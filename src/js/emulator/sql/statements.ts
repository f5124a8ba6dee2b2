import { randomUUID } from 'node:crypto'
import { gzipSync } from 'node:zlib'
import type { Stage } from '../files/stage'
import { badRequest, type Reply } from '../reply'
import type { Catalog } from './catalog'
import { compilationError } from './errors'
import { execute } from './execute'
import { SqlError } from './reader'
import type { Result } from './result'

// Tiny, so that ordinary results need more than one.
const PARTITION_ROWS = 4
const MOST_PARTITIONS = 250
// The service fills a dynamic table before it answers, which can outlast the 45 s that it holds a request.
const SLOW = /^\s*CREATE\s+(OR\s+\w+\s+)?DYNAMIC\s+TABLE\b/i

/** One statement that has run, and its answers. */
class Execution {
  readonly handle = randomUUID()
  readonly #outcome: Result | SqlError
  #pendingAnswers: number

  constructor(outcome: Result | SqlError, isSlow: boolean) {
    this.#outcome = outcome
    this.#pendingAnswers = isSlow ? 2 : 0
  }

  answer(partition = 0): Reply {
    const links = { statementHandle: this.handle, statementStatusUrl: `/api/v2/statements/${this.handle}` }
    if (this.#pendingAnswers > 0) {
      this.#pendingAnswers--
      return { status: 202, body: { code: '333334', message: 'Asynchronous execution in progress.', ...links } }
    }
    if (this.#outcome instanceof SqlError) {
      const { code, sqlState, message } = this.#outcome
      return { status: 422, body: { code, sqlState, message, ...links } }
    }
    const { columns, rows } = this.#outcome
    const size = Math.max(PARTITION_ROWS, Math.ceil(rows.length / MOST_PARTITIONS))
    const count = Math.ceil(rows.length / size) || 1
    if (!(Number.isInteger(partition) && partition >= 0 && partition < count)) {
      throw badRequest(`partition must be from 0 to ${count - 1}.`)
    }
    const rowsOf = (index: number) => rows.slice(index * size, (index + 1) * size)
    const data = rowsOf(partition)
    if (partition > 0) {
      return { status: 200, body: gzipSync(JSON.stringify({ data })), headers: { 'content-encoding': 'gzip' } }
    }
    const resultSetMetaData = {
      numRows: rows.length,
      format: 'jsonv2',
      rowType: columns.map((name) => ({ name, type: 'text', nullable: true })),
      partitionInfo: Array.from({ length: count }, (_, index) => ({ rowCount: rowsOf(index).length })),
    }
    const success = { code: '090001', sqlState: '00000', message: 'Statement executed successfully.' }
    return { status: 200, body: { ...success, ...links, resultSetMetaData, data } }
  }
}

/** Every statement that the SQL API has been sent. */
export class Statements {
  readonly #catalog: Catalog
  readonly #stage: Stage
  readonly #byHandle = new Map<string, Execution>()
  readonly #byRequestId = new Map<string, Execution>()

  constructor(catalog: Catalog, stage: Stage) {
    this.#catalog = catalog
    this.#stage = stage
  }

  submit(statement: string, role: string, { requestId, retry, async }: Record<string, string>): Execution {
    const earlier = requestId && retry === 'true' && this.#byRequestId.get(requestId)
    if (earlier) return earlier
    const execution = new Execution(this.#run(statement, role), async === 'true' || SLOW.test(statement))
    this.#byHandle.set(execution.handle, execution)
    if (requestId) this.#byRequestId.set(requestId, execution)
    return execution
  }

  find(handle: string): Execution | undefined {
    return this.#byHandle.get(handle)
  }

  #run(statement: string, role: string): Result | SqlError {
    try {
      return execute(statement, { catalog: this.#catalog, stage: this.#stage, role })
    } catch (error) {
      if (error instanceof SqlError) return error
      // The parser is recursive, so a statement can overflow the stack.
      if (error instanceof RangeError) return compilationError('001003', '42000', 'The statement is nested too deeply.')
      throw error
    }
  }
}
