import { failure, isBadRow, type StreamingIngestError, timers } from '../core'
import type { TopicMetrics } from './metrics'
import { withMetadata } from './rows'
import { type Batch, describe, type Message, messagesOf, type PartitionOffset } from './source'
import { nextTurnIfDue } from './time'
import type { KafkaMessage, KafkaSinkOptions } from './types'
import type { RowFailure, Writer } from './writer'

export type Handlers = Pick<KafkaSinkOptions, 'toRow' | 'metadata' | 'onBadMessage'>

/** A call of the user's function for one message. */
export interface UserCall {
  readonly name: 'toRow' | 'onBadMessage'
  readonly offset: number
}

const MESSAGES_PER_CLOCK_READING = 16
const MOST_REMEMBERED_BAD_MESSAGES = 10_000

/** The offsets that follow a batch's last message are transaction markers or gaps, and are done with when it is. */
const nextAfter = ({ values, next }: Batch, index: number, offset: number) =>
  index === values.length - 1 ? next : offset + 1

/** The message itself stays out of it, and so does whatever the user's code threw, which may quote the message. */
export function badMessage(at: PartitionOffset, error: StreamingIngestError): StreamingIngestError {
  const { cause = error, column, serverCode, serverMessage, outcome } = error
  const reason = error.message.replace(/^json is/, 'Its text is').replace('Pass the text of', 'It must hold')
  const message = `The message at ${describe(at)}, offset ${at.offset} is bad. ${reason}`
  return failure('InvalidArgument', message, { cause, column, serverCode, serverMessage, outcome })
}

const toRowThrew = (cause: unknown) =>
  failure('InvalidArgument', 'toRow threw. See `cause`.', { cause, outcome: 'not-stored' })

const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | null)?.then === 'function'

/** Turns one partition's messages into rows and appends them, in order. */
export class Loader {
  /** Each message before this offset has been appended or skipped. */
  handledBefore = 0
  /** By offset. Such a message is the only kind that is handled again when it is read again. */
  readonly failures = new Map<number, RowFailure>()
  /** Some row has failed in an outage, so others would too. */
  isHeldUp = false
  /** It takes no new messages. */
  isClosing = false
  #awaited: (UserCall & { sinceMs: number }) | undefined
  #countedBefore = 0
  /** A Named channel that is opened again goes back to its last row, which may lie before messages that were bad. */
  readonly #passedOn = new Set<number>()

  constructor(
    private readonly writer: Writer,
    private readonly handlers: Handlers,
    private readonly metrics: TopicMetrics,
  ) {}

  /** The first offset that has to be read for nothing to be missed. */
  get firstUnhandled(): number {
    let first = this.handledBefore
    for (const offset of this.failures.keys()) if (offset < first) first = offset
    return first
  }

  /** Why some row that is not itself at fault is not stored. */
  get unsent(): StreamingIngestError | undefined {
    return [...this.failures.values()].find(({ kind }) => kind !== 'bad')?.error
  }

  /** The call that it is waiting for, if that has taken longer than `ms`. */
  callSlowerThan(ms: number): UserCall | undefined {
    return this.#awaited && timers.nowMs() - this.#awaited.sinceMs > ms ? this.#awaited : undefined
  }

  #isWanted(offset: number): boolean {
    return !this.isClosing || this.failures.has(offset)
  }

  startAt(offset: number): void {
    this.forgetFailures(0, offset)
    this.handledBefore = offset
  }

  /** For a topic that was made anew. */
  startOver(): void {
    this.failures.clear()
    this.handledBefore = this.#countedBefore = 0
    this.isHeldUp = false
  }

  /** For a range of offsets in which only this batch's messages are left. */
  forgetFailures(from: number, to: number, left?: Batch): void {
    if (this.failures.size === 0) return
    const offsets = new Set(left && messagesOf(left).map(({ offset }) => offset))
    for (const offset of this.failures.keys()) {
      if (offset >= from && offset < to && !offsets.has(offset)) this.failures.delete(offset)
    }
  }

  /** It rejects with whatever has to stop the sink. After an abort it changes nothing more. */
  async load(batch: Batch, signal: AbortSignal): Promise<void> {
    const count = batch.values.length
    for (let start = 0, end = 0; start < count; start = end) {
      for (let turn = nextTurnIfDue(); turn; turn = nextTurnIfDue()) await turn
      if (signal.aborted) return
      const values = this.#plainValuesFrom(batch, start)
      end = Math.min(start + (values.length || MESSAGES_PER_CLOCK_READING), count)
      if (values.length > 0 && this.#appendValues(values, batch, start)) continue
      for (let index = start; index < end; index++) {
        const message = batch.messageAt(index)
        const { offset } = message
        const [isNew, earlier] = [offset >= this.handledBefore, this.failures.get(offset)]
        if (this.isHeldUp || (isNew && this.isClosing)) return
        if (!isNew && !earlier) continue
        const waiting = this.#handle(message, nextAfter(batch, index, offset), signal)
        if (waiting && ((await waiting) === false || signal.aborted)) return
        if (earlier && this.failures.get(offset) === earlier) this.failures.delete(offset)
        if (isNew) this.handledBefore = offset + 1
      }
    }
    // A batch that was left unfinished may lie between.
    if (this.isClosing || this.isHeldUp || signal.aborted) return
    this.handledBefore = Math.max(this.handledBefore, batch.next)
  }

  /** The values of a run of new messages that are rows as they stand. One append of many costs far less than many. */
  #plainValuesFrom({ values, messageAt }: Batch, start: number): Uint8Array[] {
    const [{ runBytes }, { toRow, metadata }] = [this.writer, this.handlers]
    if (!runBytes || toRow || metadata || this.isClosing || this.failures.size > 0) return []
    if (messageAt(start).offset < Math.max(this.handledBefore, this.#countedBefore)) return []
    let end = start
    for (let bytes = 0; end < values.length; end++) {
      bytes += (values[end]?.length ?? Infinity) + 1
      if (bytes > runBytes) break
    }
    return values.slice(start, end) as Buffer[]
  }

  #appendValues(values: Uint8Array[], batch: Batch, start: number): boolean {
    const lastIndex = start + values.length - 1
    const [first, last] = [batch.messageAt(start), batch.messageAt(lastIndex)]
    if (!this.writer.appendValues?.(values, first.offset, last, nextAfter(batch, lastIndex, last.offset))) return false
    this.metrics.messages += values.length
    this.handledBefore = this.#countedBefore = last.offset + 1
    return true
  }

  /** Gives a promise only if it has to wait. That resolves with `false` if the message was left as it was. */
  #handle(message: Message, next: number, signal: AbortSignal): Promise<unknown> | undefined {
    const { metrics, handlers } = this
    const count = Number(message.offset >= this.#countedBefore)
    this.#countedBefore = Math.max(this.#countedBefore, message.offset + 1)
    metrics.messages += count
    if (message.value === null) {
      metrics.tombstones += count
      return
    }
    if (this.#passedOn.has(message.offset)) return
    const earlier = this.failures.get(message.offset)
    if (earlier?.kind === 'bad') return this.#passOn(message, earlier.error)
    let row: unknown = message.value
    try {
      if (handlers.toRow) row = handlers.toRow(message as KafkaMessage)
    } catch (cause) {
      return this.#passOn(message, toRowThrew(cause))
    }
    const append = (row: unknown) => {
      if (row !== null) return this.#append(row, message as KafkaMessage, next, signal)
      metrics.skipped += count
    }
    if (!isThenable(row)) return append(row)
    const isWanted = () => !signal.aborted && this.#isWanted(message.offset)
    return this.#awaitUser('toRow', message, row).then<unknown, unknown>(
      (given) => isWanted() && append(given),
      (cause) => isWanted() && this.#passOn(message, toRowThrew(cause)),
    )
  }

  #append(given: unknown, message: KafkaMessage, next: number, signal: AbortSignal): Promise<unknown> | undefined {
    const row = this.handlers.metadata ? withMetadata(given, message) : given
    const onRefusal = async (error: unknown) => {
      if (signal.aborted) return false
      if (isBadRow(error)) return this.#passOn(message, error)
      if (!this.#isWanted(message.offset)) return false
      throw error
    }
    try {
      return this.writer.append(row, message, next, signal, this.failures.get(message.offset))?.catch(onRefusal)
    } catch (error) {
      return onRefusal(error)
    }
  }

  async #passOn(message: Message, reason: StreamingIngestError): Promise<void> {
    const [error, { onBadMessage }] = [badMessage(message, reason), this.handlers]
    this.metrics.bad++
    if (!onBadMessage) throw error
    try {
      await this.#awaitUser('onBadMessage', message, onBadMessage(error, message as KafkaMessage))
    } catch (cause) {
      const outcome = 'onBadMessage threw, so it was not skipped. See `cause`.'
      throw failure('InvalidArgument', `${error.message} ${outcome}`, { cause })
    }
    if (this.writer.channelName === undefined) return
    this.#passedOn.add(message.offset)
    if (this.#passedOn.size <= MOST_REMEMBERED_BAD_MESSAGES) return
    for (const offset of [...this.#passedOn].slice(0, MOST_REMEMBERED_BAD_MESSAGES / 2)) this.#passedOn.delete(offset)
  }

  async #awaitUser(name: UserCall['name'], { offset }: Message, result: unknown): Promise<unknown> {
    this.#awaited = { name, offset, sinceMs: timers.nowMs() }
    try {
      return await result
    } finally {
      this.#awaited = undefined
    }
  }
}
