import { type CloseOptions, readClose } from '../channel/close'
import { manyRows, oneJson, oneRow, readRows } from '../channel/delivery'
import { newPromise, takeResolve } from '../channel/ledger'
import { readHandler } from '../channel/tracker'
import type { BinaryInputFormat } from '../encode/special'
import { failure, kindOf, refusal } from '../errors'
import { readWait, type Wait } from '../wait'
import type { ChannelErrorDetail, CommitDetail, NamedDelivery } from './named-delivery'
import type { ChannelStatus } from './status'
import type { Table } from './table'

/** Two offsets travel in each request's URL. */
const MAX_OFFSET_LENGTH = 2048

/** How to close a Named channel. Waiting for pending rows includes waiting for their commit. */
export interface ChannelCloseOptions extends CloseOptions {
  /** Default `false`. With `true`, Snowflake forgets the channel and its offset, unless closing or the channel failed.
   * The drop is retried for `retryTimeoutMs`. */
  drop?: boolean
}

/** What a channel needs from its client. */
export interface ChannelOwner {
  status(): Promise<ChannelStatus>
  /** Takes the name's turn at once, so that a later open comes after the close and any drop. */
  release(closed: Promise<void>, drop: boolean): Promise<void>
}

/**
 * Streams rows into Snowflake in order, exactly once.
 *
 * It keeps rows until their offset is committed, and after a failover it reopens and replays by itself. If another
 * writer took the channel, or Snowflake's offset does not match exactly one point in what was sent, it fails with
 * `InvalidChannelError`: open it again and resume from the offset in the status.
 */
export class StreamingIngestChannel<Row extends object = object> {
  /** As given to `openChannel`. */
  readonly channelName: string
  /** As it was given. */
  readonly dbName: string
  /** As it was given. */
  readonly schemaName: string
  /** As it was given, or the table's default pipe, `<table>-STREAMING`. */
  readonly pipeName: string

  readonly #table: Table
  readonly #delivery: NamedDelivery
  readonly #owner: ChannelOwner
  #closing: Promise<void> | undefined

  /** @internal */
  constructor(channelName: string, table: Table, delivery: NamedDelivery, owner: ChannelOwner) {
    this.channelName = channelName
    this.dbName = table.target.dbName
    this.schemaName = table.target.schemaName
    this.pipeName = table.target.pipeName
    this.#table = table
    this.#delivery = delivery
    this.#owner = owner
  }

  /** @internal */
  static deliveryOf(channel: StreamingIngestChannel): NamedDelivery {
    return channel.#delivery
  }

  /** How a `Buffer` is written: the `binary_input_format` property, or else the pipe's own format once it is known. */
  get binaryInputFormat(): BinaryInputFormat {
    return this.#table.binaryFormat ?? 'BASE64'
  }

  /** Whether appends are refused for good: the channel or its client was closed, or the channel failed. */
  get isClosed(): boolean {
    return this.#delivery.isClosed
  }

  /**
   * Appends one row. A refusal throws synchronously; otherwise the promise is already resolved, which says only
   * that the row is buffered. `offsetToken` is the row's place in your source. Without one, a row cannot be replayed.
   */
  appendRow(row: Row, offsetToken?: string | null): Promise<void> {
    const offset = readOffset('offsetToken', offsetToken)
    this.#delivery.appendWithOffsets({ encode: oneRow, input: row, start: offset, end: offset }, undefined)
    return Promise.resolve()
  }

  /** Like `appendRow`, for rows that travel in one request and commit together: at most 15 MiB, and 4 MB compressed. */
  appendRows(rows: readonly Row[], startOffsetToken?: string | null, endOffsetToken?: string | null): Promise<void> {
    const start = readOffset('startOffsetToken', startOffsetToken)
    const end = readOffset('endOffsetToken', endOffsetToken)
    this.#delivery.appendWithOffsets({ encode: manyRows, input: readRows(rows), start, end }, undefined)
    return Promise.resolve()
  }

  /**
   * Like `appendRow`, for one object that is already JSON, and with no promise. It is checked and put on one line, and
   * its digits are kept.
   */
  appendJson(json: string | Uint8Array, offsetToken?: string | null): void {
    const offset = readOffset('offsetToken', offsetToken)
    this.#delivery.appendWithOffsets({ encode: oneJson, input: json, start: offset, end: offset }, undefined)
  }

  /**
   * Appends one row, and resolves when its offset is committed, which takes seconds: keep many of these outstanding.
   * The token must differ from the last committed one and from every uncommitted one.
   */
  appendRowWithWait(row: Row, offsetToken: string): Promise<void> {
    const offset = readOffset('offsetToken', offsetToken)
    if (offset === undefined) throw refusal('InvalidArgument', 'appendRowWithWait needs an offsetToken to wait for.')
    const promise = newPromise()
    this.#delivery.appendWithOffsets({ encode: oneRow, input: row, start: offset, end: offset }, takeResolve())
    return promise
  }

  /**
   * Called each time that the committed offset moves, which is the moment to tell your source. Offsets commit a batch
   * at a time, so most are passed over. A handler that throws is logged.
   */
  setCommitHandler(handler: ((detail: CommitDetail) => void) | null): void {
    this.#delivery.onCommit = readHandler(handler)
  }

  /**
   * Called once, if the channel fails or is closed before rows without a promise have committed. The failure then counts
   * as reported. By then the channel is closed, so the handler may open it again. A recovery is not a failure.
   */
  setErrorHandler(handler: ((detail: ChannelErrorDetail) => void) | null): void {
    this.#delivery.onError = readHandler(handler)
  }

  /** Sends what has gathered as soon as the channel's pace allows. */
  initiateFlush(): void {
    this.#delivery.checkOpen()
    this.#delivery.flush()
  }

  /** Waits until Snowflake has accepted every row appended before the call. Accepted is not yet committed. */
  async waitForFlush(wait?: Wait): Promise<void> {
    this.#delivery.checkOpen()
    await this.#delivery.waitForAcceptance(readWait(wait))
  }

  /**
   * Waits until `isCommitted` accepts the committed offset. Offsets commit a batch at a time, so test for "at
   * least", not for equality. A timeout rejects with `ChannelWaitForCommitTimeout`.
   */
  async waitForCommit(isCommitted: (offsetToken: string | null) => boolean, wait?: Wait): Promise<void> {
    this.#delivery.checkOpen()
    if (typeof isCommitted !== 'function') {
      throw failure('InvalidArgument', `waitForCommit takes a function of the offset, not ${kindOf(isCommitted)}.`)
    }
    await this.#delivery.waitForCommit(isCommitted, readWait(wait))
  }

  /**
   * Resolves once there is room for the next append, if it is no larger than the channel's recent ones or its last
   * refused one. Callers are served in turn, and each one's room is kept for 250 ms. Less is kept before the table's
   * first append, while callers let their room go unused, and beside stuck tables. A timeout rejects with `ReceiverSaturated`.
   */
  async waitForCapacity(wait?: Wait): Promise<void> {
    await this.#delivery.waitForCapacity(readWait(wait))
  }

  /** Asks Snowflake. `null` if nothing has been committed. */
  async getLatestCommittedOffsetToken(): Promise<string | null> {
    return (await this.getChannelStatus()).latestCommittedOffsetToken
  }

  /**
   * Asks Snowflake. A channel that is recovering by itself shows as healthy. A failed one rejects, though the client's
   * `getChannelStatuses` still answers for its name.
   */
  async getChannelStatus(): Promise<ChannelStatus> {
    this.#delivery.checkOpen()
    return this.#owner.status()
  }

  /**
   * Refuses further appends and waits for the last offset to commit. Rows with no new offset count as done once they
   * are accepted. Even when it rejects, the channel is closed.
   * Later calls wait for the first, and then resolve.
   */
  async close(options?: ChannelCloseOptions): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {})
    const wait = readClose(options)
    const drop = options?.drop === true && !this.isClosed
    const reason = { code: 'ClosedChannelError', message: 'The channel is closed. Open it again.' } as const
    this.#delivery.refuseAppends(reason)
    this.#closing = this.#owner.release(this.#delivery.close(reason.code, wait, 'ChannelWaitForFlushTimeout'), drop)
    await this.#closing
  }
}

export function readOffset(name: string, token: unknown): string | undefined {
  if (token == null) return undefined
  if (typeof token === 'string' && token.length > 0 && token.length <= MAX_OFFSET_LENGTH) return token
  const found = typeof token === 'string' ? `one of ${token.length}` : kindOf(token)
  throw refusal('InvalidArgument', `${name} must be a string of 1 to ${MAX_OFFSET_LENGTH} characters, not ${found}.`)
}
