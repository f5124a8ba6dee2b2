import type { TopicMetrics } from './metrics'
import type { Writer, WriterListener } from './writer'

export type NewWriter = (partition: number, listener: WriterListener) => Writer

interface Pausable {
  pause(): void
  resumeIfReady(): void
}

/** What a topic's partitions have in common. */
export class Topic {
  readonly partitions = new Set<Pausable>()
  /** It is not the topic that Snowflake's offsets are about. */
  isReplaced = false
  #stalls = 0

  constructor(
    readonly newWriter: NewWriter,
    readonly metrics: TopicMetrics,
  ) {}

  get isStalled(): boolean {
    return this.#stalls > 0
  }

  /** The partitions share a destination. If each paused only when it stalled itself, each would hold a batch in memory. */
  stallUntil(loaded: Promise<void>): void {
    if (this.#stalls++ === 0) for (const partition of this.partitions) partition.pause()
    void loaded.then(() => {
      if (--this.#stalls === 0) for (const partition of this.partitions) partition.resumeIfReady()
    })
  }
}
