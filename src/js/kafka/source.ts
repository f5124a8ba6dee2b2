// What the sink needs of a Kafka client. Each client has an adapter that provides it.
import { failure, type StreamingIngestError } from '../core'
import type { KafkaMessage } from './types'

export interface TopicPartition {
  readonly topic: string
  readonly partition: number
}

export interface PartitionOffset extends TopicPartition {
  readonly offset: number
}

/** A tombstone has no value. */
export type Message = Omit<KafkaMessage, 'value'> & { readonly value: Buffer | null }

/** What one fetch brought for one partition. */
export interface Batch extends TopicPartition {
  /** The offset that was fetched. When the broker does not have the one that was wanted, it is the oldest instead. */
  readonly from: number
  /** Where the next fetch starts. Offsets before it that have no message are gaps. */
  readonly next: number
  /** The partition's high watermark, which is the offset after its last message. It is negative if it is not known. */
  readonly end: number
  /** One for each message. Most messages need nothing more, so the rest of one is made only on demand. */
  readonly values: readonly (Buffer | null)[]
  messageAt(index: number): Message
}

export const messagesOf = (batch: Batch): Message[] => batch.values.map((_, index) => batch.messageAt(index))

export interface SourceListener {
  /** These are all that the member has now. The source has forgotten every position, and which partitions were paused. */
  onAssigned(memberId: string, partitions: TopicPartition[]): void
  /** The promise resolves within about a second. By then the batch is done with, or its partition is paused. */
  onBatch(batch: Batch): Promise<void> | undefined
  /** The broker has accepted a heartbeat. */
  onHeartbeat(): void
  /** The client has thrown away the group's offset of a partition that was out of range, and does not say which. */
  onReset(): void
  /** The client will not recover. */
  onFailure(error: StreamingIngestError): void
}

export interface Source {
  /** If not, it starts a partition from the group's offset by itself. */
  readonly tellsGroupOffsets: boolean
  /** Resolves once the member has joined its group. After a rejection, the consumer holds nothing open. */
  start(topics: string[], listener: SourceListener): Promise<void>
  /** Gives nothing if the group has no offset, or the client does not tell. */
  groupOffset(of: TopicPartition): Promise<number | undefined>
  /** Batches that were fetched earlier are dropped. With no offset, it reads from where a new group would. */
  seek(of: TopicPartition, offset: number | undefined): void
  pause(of: TopicPartition): void
  resume(of: TopicPartition): void
  /** Rejects during a rebalance. */
  commit(offsets: PartitionOffset[]): Promise<void>
  /** Leaves the group and closes the consumer's sockets. */
  leave(): Promise<void>
}

/** No topic's name has a space. */
export const keyOf = ({ topic, partition }: TopicPartition): string => `${topic} ${partition}`

export const describe = ({ topic, partition }: TopicPartition): string => `topic ${topic}, partition ${partition}`

export const NO_HEADERS: Message['headers'] = Object.freeze({})

/** A client that has retried gives all of its errors in one, and only the innermost names the cause. */
export function reasonOf(error: unknown): string {
  const { message, errors } = (error ?? {}) as { message?: string; errors?: unknown[] }
  const inner = errors?.findLast(Boolean)
  return inner ? reasonOf(inner) : String(message || error).replace(/\.?$/, '.')
}

export const clientFailure = (what: string, cause: unknown): StreamingIngestError =>
  failure('KafkaError', `${what}: ${reasonOf(cause)}`, { cause })

export const alreadyInUse = (): StreamingIngestError =>
  failure('ConfigError', 'The consumer is in use, or has been. Give each sink a new one that is not yet subscribed.')

export const rebalancing = (): StreamingIngestError => failure('KafkaError', 'The member is joining its group again.')
