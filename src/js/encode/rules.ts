import { type LogRecord, log } from '../log'
import type { Loss } from './losses'
import type { Schema } from './row-check'
import type { FormatSource } from './special'

/** Rows with ids for keys may have ever new fields. */
const MOST_WARNINGS = 100

/** How one table's rows are written. Its channels share this. */
export class RowRules {
  /** It is set once the table has been declared. */
  schema: Schema | undefined
  readonly #warned = new Set<string>()

  /** Without `logFields` there are no warnings, for rows that are written only to be looked at. */
  constructor(
    readonly binaryFormat: FormatSource = () => 'BASE64',
    private readonly logFields?: LogRecord['fields'],
  ) {}

  warnOnce({ path, problem }: Loss): void {
    if (this.logFields === undefined || this.#warned.size === MOST_WARNINGS || this.#warned.has(path)) return
    this.#warned.add(path)
    const subject = path === '' ? 'An append' : `The field ${JSON.stringify(path)}`
    log('warn', `${subject} ${problem}. This is logged once.`, { ...this.logFields, field: path })
  }
}
