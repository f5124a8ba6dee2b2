import { type StreamingIngestError, timers } from '../core'
import * as reports from './reports'
import type { TopicPartition } from './source'

const MOST_FAILURES_IN_A_ROW = 5
/** Two sinks that take a channel from each other both commit, so only a channel that lasts this long is sound. */
const SOUND_AFTER_MS = 60_000
/** A quiet partition has no progress to show. */
const SOUND_WHEN_IDLE_AFTER_MS = 10 * 60_000

/** What a member has seen of one Named channel, which tells whether its next start or failure is a cause for concern. */
export class ChannelHistory {
  #started: { atMs: number; from: number } | undefined
  #hadOffset = false
  #failuresInARow = 0

  constructor(
    private readonly id: TopicPartition,
    private readonly name: string,
  ) {}

  /** Gives a warning if the channel has no offset, and may have lost one. */
  onStart(from: number, hasOffset: boolean, groupHasOffset: boolean | undefined): string | undefined {
    const earlier = this.#started
    const mayHaveLostIt = earlier ? this.#hadOffset || from > earlier.from : groupHasOffset !== false
    this.#started = { atMs: timers.nowMs(), from }
    this.#hadOffset = hasOffset
    if (hasOffset || !mayHaveLostIt || from === 0) return undefined
    return reports.channelHasNoOffset(this.id, this.name, from, earlier !== undefined || groupHasOffset === true)
  }

  /** Gives the error that stops the sink, if opening the channel again would not help. */
  onFailure(error: StreamingIngestError, storedBefore: number): StreamingIngestError | undefined {
    if (error.retryable) return undefined
    if (error.errorCode !== 'InvalidChannelError') return error
    const { atMs, from } = this.#started ?? { atMs: Infinity, from: 0 }
    const wasSound = timers.nowMs() - atMs >= (storedBefore > from ? SOUND_AFTER_MS : SOUND_WHEN_IDLE_AFTER_MS)
    this.#failuresInARow = wasSound ? 1 : this.#failuresInARow + 1
    return this.#failuresInARow < MOST_FAILURES_IN_A_ROW ? undefined : reports.keepsFailing(this.id, this.name, error)
  }

  /** A rebalance explains why another writer took the channel. */
  onRebalance(): void {
    this.#failuresInARow = 0
  }
}
