// The names and offset tokens of the sink's Named channels. docs/contributing/formats.md gives both forms, which later releases must keep.
import { createHash } from 'node:crypto'
import type { TopicPartition } from './source'

/** What a message is recognised by when it is read again. */
export interface MessageId {
  readonly offset: number
  readonly timestamp: number
}

/** How far a partition has been read. */
export interface Position {
  readonly next: number
  /** The last message that was read, if it is known. It is the one at `next` when that has to be read again. */
  readonly last?: MessageId | undefined
}

const TOKEN = /^(-1|\d{1,15})(?::v1:(-?\d[\d.e+]*)(?::(\d{1,15}))?)?$/

/** A channel's name ignores case and has few characters, so a hash keeps different sinks and topics apart. */
export function channelNameOf(sinkName: string, { topic, partition }: TopicPartition): string {
  const readable = (text: string) => text.replace(/\W/g, '_').slice(0, 100)
  const hash = createHash('sha256').update(JSON.stringify([sinkName, topic]))
  return `${readable(sinkName)}_${readable(topic)}_${hash.digest('hex').slice(0, 8)}_${partition}`.toUpperCase()
}

export function writeToken({ offset, timestamp }: MessageId, next: number): string {
  return next === offset + 1 ? `${offset}:v1:${timestamp}` : `${offset}:v1:${timestamp}:${next}`
}

/** A bare offset is accepted too, so that a channel can be moved by hand. */
export function readToken(token: string): Position | undefined {
  const [, offset, timestamp, next] = TOKEN.exec(token) ?? []
  if (offset === undefined) return undefined
  const last = timestamp === undefined ? undefined : { offset: Number(offset), timestamp: Number(timestamp) }
  return { next: next === undefined ? Number(offset) + 1 : Number(next), last }
}
