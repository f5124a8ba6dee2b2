import type { CloseOptions } from '../channel/close'
import type { StreamingIngestError } from '../errors'
import type { Leg } from '../fan-out/legs'
import type { OpenChannelOptions } from '../snowflake/named-channels'
import type { TableDefinition } from '../tables/definition'

/** One message. It has the same shape whichever client read it. */
export interface KafkaMessage {
  /** The topic that it was read from. */
  readonly topic: string
  /** Its partition, counted from 0. */
  readonly partition: number
  /** Its place in that partition. */
  readonly offset: number
  /** Milliseconds since 1970, or -1 if it has no time. */
  readonly timestamp: number
  /** Whether the producer set `timestamp`, or the broker did. */
  readonly timestampType: 'CreateTime' | 'LogAppendTime'
  /** `null` if it has no key. */
  readonly key: Buffer | null
  /** The bytes as they were produced. A message with no value is a tombstone, and is never passed to your functions. */
  readonly value: Buffer
  /** If a name is repeated, this has its last value. A header with no value is `undefined`. */
  readonly headers: Readonly<Record<string, Buffer | undefined>>
}

/** For `startKafkaSink`. */
export interface KafkaSinkOptions {
  /**
   * A consumer from KafkaJS or `@platformatic/kafka`, with its group set, and not yet subscribed. The sink connects it,
   * and disconnects it when it ends.
   */
  consumer: Record<'subscribe' | 'run', unknown> | Record<'consume' | 'fetch', unknown>
  /**
   * Names the sink in logs and metrics, and is part of each Named channel's name. Give every member of the group the
   * same one, and keep it across restarts, because Snowflake keeps the offsets under it.
   */
  name: string
  /**
   * Where each topic goes. A table's name or definition gets its rows exactly once and in order, through `connection`.
   * A channel, such as ClickHouse's, gets them at least once.
   */
  topics: Readonly<Record<string, string | TableDefinition | Leg<never>>>
  /** What `connect` gives. It is needed if `topics` names a table, and it stays open when the sink ends. */
  connection?: {
    /** The sink opens a Named channel for each partition. */
    openChannel(table: string, options: OpenChannelOptions): Promise<unknown>
  }
  /**
   * Gives a message's row: an object, or the JSON of one as text or bytes. `null` skips the message, and a throw makes
   * it a bad message. It may be async. Default: the value is the JSON of one object, and every digit is kept.
   */
  toRow?(message: KafkaMessage): object | string | null | PromiseLike<object | string | null>
  /** Default `false`. With `true`, each row gets `RECORD_METADATA`: its topic, partition, offset, times, key and headers. */
  metadata?: boolean
  /**
   * Without it, a bad message stops the sink. With it, the message is skipped once the call has returned, or its promise
   * has resolved. A throw or a rejection stops the sink. After a restart it may be given the same message again.
   */
  onBadMessage?(error: StreamingIngestError, message: KafkaMessage): unknown
}

/** A running sink. */
export interface KafkaSink {
  /** Settles once the sink has left its group. It resolves after `close`, and rejects with whatever else stopped it. */
  readonly done: Promise<void>
  /**
   * Stops reading, waits until the rows that were read are stored, commits the group's offsets and leaves the group.
   * Even when it rejects, the sink has ended, and the next one reads again whatever was not stored. If the sink is
   * ending already, this waits for that, shortens its wait only if `options` ask for less, and then resolves.
   */
  close(options?: CloseOptions): Promise<void>
  /** `await using` closes with the defaults. */
  [Symbol.asyncDispose](): Promise<void>
}
