import { timers } from '../core'
import { clientFailure, type SourceListener } from './source'

/** This is long enough for a topic to be made anew, or for a broker that has just started to learn of it. */
const MAX_MISSING_MS = 60_000
/** Between two answers that are further apart than this, the broker may have been down, which says nothing of a topic. */
const LONGEST_COUNTED_GAP_MS = 20_000

/** While one topic does not exist, neither client reads the others. That must not go on for ever with only warnings. */
export class MissingTopic {
  #lastMissedAtMs: number | undefined
  #missingForMs = 0

  constructor(
    private readonly topics: string[],
    private readonly listener: SourceListener,
  ) {}

  onMissing(error: unknown): void {
    const nowMs = timers.nowMs()
    this.#missingForMs += Math.min(nowMs - (this.#lastMissedAtMs ?? nowMs), LONGEST_COUNTED_GAP_MS)
    this.#lastMissedAtMs = nowMs
    if (this.#missingForMs < MAX_MISSING_MS) return
    const lead = `The topic ${this.topics.join(' or ')} has not existed for a minute. Create it, or take it out of topics`
    this.listener.onFailure(clientFailure(lead, error))
  }

  onAllFound(): void {
    this.#lastMissedAtMs = undefined
    this.#missingForMs = 0
  }
}
