import type { StreamingIngestError } from '../core'
import type { Outcomes } from '../errors'
import type { WaitOptions } from '../wait'
import type { MessageId, Position } from './offset-token'

/** One partition's way into its destination. */
export interface Writer {
  /** The Named channel that it writes to. Without one, the group's offset is the only record of what is stored. */
  readonly channelName?: string
  /** The earliest offset that may have been appended and is not known to be stored. It is `Infinity` if there is none. */
  readonly firstPending: number
  /** How many bytes `appendValues` takes at once. */
  readonly runBytes?: number
  /** Gives how far the destination has got, if it keeps a record of that. Afterwards no row is pending. */
  open(signal: AbortSignal): Promise<Position | undefined>
  /**
   * Gives a promise only if it has to wait for room. A bad row throws or rejects. `next` is the first offset after the
   * message's that may hold another.
   */
  append(
    row: unknown,
    message: MessageId,
    next: number,
    signal: AbortSignal,
    earlier?: RowFailure,
  ): Promise<void> | undefined
  /**
   * Appends the values of several messages as they are, all or none, and says which. After a refusal, `append` takes
   * them one by one, and tells the reason.
   */
  appendValues?(values: readonly Uint8Array[], firstOffset: number, last: MessageId, next: number): boolean
  /** Waits until every row is stored or has failed. */
  finish(wait: WaitOptions): Promise<void>
  /** Stops listening to what becomes of the rows. */
  abandon(): void
}

/** A row that was appended, and then failed. Its message has to be read again. */
export interface RowFailure {
  readonly message: MessageId
  readonly error: StreamingIngestError
  /** The row itself is at fault, or the trouble may pass, or someone has to fix the destination. */
  readonly kind: 'bad' | 'passing' | 'lasting'
  /** Which of a fan-out's legs failed. */
  readonly legs?: Outcomes | undefined
}

export interface WriterListener {
  onRowFailed(failure: RowFailure): void
  /** Every pending row has failed, and the writer has to be opened again. */
  onChannelFailed(error: StreamingIngestError, isRowAtFault: boolean): void
}
