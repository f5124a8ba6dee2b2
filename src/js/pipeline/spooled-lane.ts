import type { BinaryInputFormat } from '../encode/special'
import { type ErrorCode, type ErrorData, failure, failureFrom, type StreamingIngestError } from '../errors'
import { log } from '../log'
import type { Bridge, Notice } from '../native/bridge'
import type { SpoolOptions } from '../tuning'
import type { WaitOptions } from '../wait'
import { appendOverhead, Budget } from './budget'
import { Lane } from './lane'

/**
 * A lane whose rows pass through the spool. Once a row is on disk, the ledger keeps it only if something waits for
 * its acknowledgement, so that a long outage costs disk and not memory.
 */
export class SpooledLane extends Lane {
  readonly #dir: string
  /** Rows before this have been written to disk, or have failed to be. */
  #writtenBefore = 0
  #lastSpooledEnd = 0
  /** `null` while the spool holds rows of an earlier client. */
  #deliveredBefore: number | null = null
  #retainedBytes = 0
  #leftOnDisk: StreamingIngestError | undefined

  constructor(bridge: Bridge, binaryFormat: BinaryInputFormat, { dir, maxBytes }: Required<SpoolOptions>) {
    let id = 0
    const readNativeBytes = () => bridge.native.spooledBytes(id)
    const disk = new Budget({ maxBytes, names: ['spool', 'spool.maxBytes'], readNativeBytes }, bridge.budget)
    super(bridge, binaryFormat, {}, disk)
    id = this.id
    this.#dir = dir
  }

  protected override isFlushed(end: number): boolean {
    const delivered = this.#deliveredBefore ?? -1
    if (this.#writtenBefore >= end && delivered >= Math.min(end, this.#lastSpooledEnd)) return true
    if (this.#leftOnDisk) throw this.#leftOnDisk
    return this.isStopped
  }

  protected override timedOut({ timeoutMs }: WaitOptions, code: ErrorCode): StreamingIngestError {
    return failure(code, `After ${timeoutMs} ms, rows are not yet acknowledged. ${this.#whereRowsAre()}`, {
      outcome: 'spooled',
    })
  }

  #whereRowsAre(): string {
    return `They stay in the spool in ${this.#dir}, and this client or the next one on it will send them.`
  }

  /** Whatever the hurry, every row reaches the disk first. */
  override async stop(reason: ErrorData): Promise<void> {
    this.flush()
    const { end } = this.intake.ledger.open
    await this.waiters.until(() => this.isStopped || this.#writtenBefore >= end)
    await super.stop(reason)
  }

  override onNotice(notice: Notice): void {
    const { ledger } = this.intake
    if (notice.type === 'spooled') {
      ledger.spooled(notice.range, (this.reporter.onSuccess ?? this.reporter.onError) !== undefined)
      this.#writtenBefore = this.#lastSpooledEnd = Math.max(this.#writtenBefore, notice.range.end)
      // The first flush only got these rows to the disk.
      if (notice.range.start < this.intake.flushedBefore) this.bridge.native.flush(this.id)
    } else if (notice.type === 'lost') {
      this.reporter.reportUnheard(failureFrom(notice.error, 'unknown'))
    } else if (notice.type === 'delivered') {
      this.#deliveredBefore = notice.before
      this.#failDamagedRows(notice.before ?? 0)
    } else if (notice.type === 'report' && notice.report.verdict === 'failed') {
      if (notice.report.error.code === 'SpoolError') this.#writtenBefore = notice.report.end
    } else if (notice.type === 'stopped') {
      this.#leaveRowsOnDisk(notice.error)
    }
    super.onNotice(notice)
  }

  /** The spool has moved past these rows without a report, so it could not read them back. */
  #failDamagedRows(before: number): void {
    if (this.intake.ledger.settledBefore >= before) return
    this.fail(
      0,
      before,
      failure('SpoolError', 'The rows were damaged on disk. See the log.', { outcome: 'not-stored' }),
    )
  }

  #leaveRowsOnDisk(cause: ErrorData): void {
    if (this.#deliveredBefore !== null && this.#deliveredBefore >= this.#lastSpooledEnd) return
    const message = `It stopped before all rows were acknowledged. ${this.#whereRowsAre()}`
    log('warn', message, this.bridge.logFields)
    this.#leftOnDisk = failureFrom({ ...cause, message }, 'spooled')
    this.fail(0, this.#lastSpooledEnd, this.#leftOnDisk)
  }

  protected override progressed(): void {
    const { pendingRows, open } = this.intake.ledger
    const retainedBytes = Math.max(pendingRows - (open.end - this.#writtenBefore), 0) * appendOverhead(true)
    this.bridge.budget.retain(retainedBytes - this.#retainedBytes)
    this.#retainedBytes = retainedBytes
    super.progressed()
  }
}
