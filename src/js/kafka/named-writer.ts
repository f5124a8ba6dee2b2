import { once } from 'node:events'
import type { Encode } from '../channel/delivery'
import {
  type Connection,
  failure,
  isSaturated,
  manyJson,
  retryWhenRoom,
  StreamingIngestChannel,
  type StreamingIngestError,
} from '../core'
import type { TableDefinition } from '../tables/definition'
import type { WaitOptions } from '../wait'
import { type MessageId, type Position, readToken, writeToken } from './offset-token'
import { encoderOf } from './rows'
import type { Writer, WriterListener } from './writer'

/** An open that takes longer starts over, so that a member cut off from its group does not go on asking for the channel. */
const OPEN_TIMEOUT_MS = 30_000
const RUN_BYTES = 64 * 1024
/** A wait for room asks for as much as recent appends took, and beside a stuck table there is little. */
const RUNS_PER_BUDGET = 256

const unsendable = (cause: unknown) =>
  failure('InvalidArgument', 'Its row is too large for one request, which holds 4 MB after compression.', {
    cause,
    outcome: 'not-stored',
  })

/** Exactly once and in order: each row carries its message's offset, and Snowflake commits the two together. */
export class NamedWriter implements Writer {
  firstPending = Infinity
  runBytes = 0
  #channel: StreamingIngestChannel | undefined
  #lastToken: string | undefined

  constructor(
    private readonly connection: Connection,
    private readonly table: string | TableDefinition,
    readonly channelName: string,
    private readonly listener: WriterListener,
  ) {}

  async open(signal: AbortSignal): Promise<Position | undefined> {
    const options = { name: this.channelName, takeOver: true, timeoutMs: OPEN_TIMEOUT_MS, signal }
    const { channel, status } = await this.connection.openChannel(this.table, options)
    this.#channel = channel
    if (signal.aborted) this.abandon()
    signal.throwIfAborted()
    this.firstPending = Infinity
    this.runBytes = Math.min(RUN_BYTES, StreamingIngestChannel.deliveryOf(channel).maxAppendBytes / RUNS_PER_BUDGET)
    channel.setCommitHandler(({ offsetToken }) => {
      this.firstPending = offsetToken === this.#lastToken ? Infinity : (readToken(offsetToken) as Position).next
    })
    channel.setErrorHandler(({ error }) => {
      const atFault = readToken(StreamingIngestChannel.deliveryOf(channel).offsetAtFault ?? '')?.last
      if (atFault) this.listener.onRowFailed({ message: atFault, error: unsendable(error), kind: 'bad' })
      this.listener.onChannelFailed(error, atFault !== undefined)
    })
    const token = status.latestCommittedOffsetToken
    if (!token) return undefined
    const position = readToken(token)
    if (position) return position
    const advice = 'Use the release that wrote it, or give the sink another name.'
    throw failure('InvalidChannelError', `The channel ${this.channelName} has an offset of an unknown form. ${advice}`)
  }

  append(row: unknown, message: MessageId, next: number, signal: AbortSignal): Promise<void> | undefined {
    const channel = this.#channel as StreamingIngestChannel
    const append = () => this.#append(encoderOf(row), row, message.offset, writeToken(message, next))
    // A channel that has failed is about to tell its handler why, and the reading is aborted then.
    const onRefusal = async (error: unknown) => {
      if ((error as StreamingIngestError).errorCode !== 'InvalidChannelError') throw error
      if (!signal.aborted) await once(signal, 'abort')
    }
    try {
      append()
    } catch (error) {
      if (!isSaturated(error)) return onRefusal(error)
      return retryWhenRoom(append, () => channel.waitForCapacity({ signal })).catch(onRefusal)
    }
  }

  appendValues(values: readonly Uint8Array[], first: number, last: MessageId, next: number): boolean {
    try {
      this.#append(manyJson, values, first, writeToken(last, next))
      return true
    } catch {
      return false
    }
  }

  #append<T>(encode: Encode<T>, input: T, firstOffset: number, token: string): void {
    StreamingIngestChannel.deliveryOf(this.#channel as StreamingIngestChannel).appendJoined(encode, input, token)
    this.#lastToken = token
    this.firstPending = Math.min(this.firstPending, firstOffset)
  }

  async finish({ timeoutMs }: WaitOptions): Promise<void> {
    await this.#channel?.close({ timeoutMs })
  }

  abandon(): void {
    const channel = this.#channel
    if (channel === undefined) return
    channel.setCommitHandler(null)
    // The partition's next owner sends these rows again, so their failure is nothing to log.
    channel.setErrorHandler(() => {})
    void StreamingIngestChannel.deliveryOf(channel).stop('ClosedChannelError', 'The partition has moved on.')
    channel.close({ waitForFlush: false }).catch(() => {})
  }
}
