// Sends blocks through the Elastic channel, and names the lines of those that fail.
import type { Delivery } from '../../channel/delivery'
import type { Tally } from '../../channel/ledger'
import {
  manyLines,
  type StreamingIngestElasticChannel,
  type StreamingIngestError,
  UnorderedChannel,
  Waiters,
} from '../../core'
import { count, describeError } from '../common'
import type { Input } from '../rows/input'
import { type Block, rowsOf, sliceOf } from '../rows/source'
import type { Destination, Load } from './destination'
import { type Counts, countsOf, type Rejections, rejectionsSince } from './rejections'
import type { Rejects } from './rejects'
import type { Report } from './report'

/** The rows of one file that failed in one way. */
interface FailedRows {
  file: string
  error: StreamingIngestError
  rows: number
  firstLine: number
  lastLine: number
}

/** It stops the reading once the service fails, since later rows would fail too. */
export class AtLeastOnce implements Destination {
  readonly filesAtOnce = 1
  readonly #delivery: Delivery
  readonly #failures = new Map<string, FailedRows>()
  readonly #waiters = new Waiters()
  #pendingRows = 0

  /** `before` has the channel's counts from before the first row. */
  constructor(
    private readonly channel: StreamingIngestElasticChannel,
    private readonly before: Counts,
    private readonly context: { table: string; report: Report; reading: AbortController; rejects?: Rejects },
  ) {
    this.#delivery = UnorderedChannel.deliveryOf(channel) as Delivery
  }

  async open({ name }: Input): Promise<Load> {
    const append = (block: Block) => (block.lines.length > 0 ? this.#append(name, block) : undefined)
    return { append, finish: async () => {} }
  }

  async #append(file: string, block: Block): Promise<void> {
    const { reading, rejects } = this.context
    const tally = this.#tallyOf(file, { ...block, text: rejects ? block.text : Buffer.alloc(0) })
    await this.#delivery.appendWhenRoom(manyLines, block, tally, reading.signal)
    this.#pendingRows += block.lines.length
  }

  /** It keeps what it is given until the rows are settled. */
  #tallyOf(file: string, block: Block): Tally {
    const firstRow = this.#delivery.tracker.nextRow
    return {
      isAwaited: true,
      bytes: block.lines.byteLength,
      settle: (rows, { error }, start) => {
        if (error) this.#onFailed(file, sliceOf(block, start - firstRow, start - firstRow + rows), error)
        else this.context.report.addSent(rows)
        this.#pendingRows -= rows
        this.#waiters.check()
        return true
      },
    }
  }

  #onFailed(file: string, block: Block, error: StreamingIngestError): void {
    const [{ report, reading, rejects }, { lines }] = [this.context, block]
    const [first = 0, last = first] = [lines[0], lines.at(-1)]
    const key = `${error.errorCode} ${error.outcome} ${file}`
    const { rows = 0, firstLine = first, lastLine = last } = this.#failures.get(key) ?? {}
    const failed = { file, error, rows: lines.length, firstLine: first, lastLine: last }
    report.counts.failedRows += lines.length
    // The service has refused these rows, and may well take the next.
    if (error.errorCode === 'InvalidRequest') {
      report.addProblem(file, first, describeFailure(failed))
      rejects?.keep([...rowsOf(block)])
      return
    }
    this.#failures.set(key, {
      ...failed,
      rows: rows + lines.length,
      firstLine: Math.min(firstLine, first),
      lastLine: Math.max(lastLine, last),
    })
    reading.abort()
  }

  async finish(): Promise<void> {
    this.#delivery.flush()
    await this.#waiters.until(() => this.#pendingRows === 0)
    for (const failure of this.#failures.values())
      this.context.report.addProblem(failure.file, failure.firstLine, describeFailure(failure))
  }

  countRejections(waitSeconds: number): Promise<Rejections> {
    return rejectionsSince(this.before, () => countsOf(this.channel), this.context.report.counts.sentRows, waitSeconds)
  }

  describe() {
    const { table, report } = this.context
    return { lines: [`Sent ${count(report.counts.sentRows, 'row')} to ${table}.`], fields: {} }
  }
}

function describeFailure({ error, rows, lastLine }: FailedRows): string {
  const outcome =
    error.outcome === 'not-stored'
      ? 'None was stored.'
      : 'Some may be stored, so sending them again may duplicate them.'
  return `${count(rows, 'row')} from here to line ${lastLine} failed. ${outcome} ${describeError(error)}`
}
