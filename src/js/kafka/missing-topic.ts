import { timers } from '../core'
import { clientFailure, type SourceListener } from './source'

/** This is long enough for a topic to be made anew, or for a broker that has just started to learn of it. */
const PATIENCE_MS = 60_000

/** While one topic does not exist, neither client reads the others. That must not go on for ever with only warnings. */
export class MissingTopic {
  #sinceMs: number | undefined

  constructor(
    private readonly topics: string[],
    private readonly listener: SourceListener,
  ) {}

  onMissing(error: unknown): void {
    this.#sinceMs ??= timers.nowMs()
    if (timers.nowMs() - this.#sinceMs < PATIENCE_MS) return
    const lead = `The topic ${this.topics.join(' or ')} has not existed for a minute. Create it, or take it out of topics`
    this.listener.onFailure(clientFailure(lead, error))
  }

  onAllFound(): void {
    this.#sinceMs = undefined
  }
}
