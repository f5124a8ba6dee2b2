import type { MessageId, Position } from './offset-token'
import { type Batch, messagesOf } from './source'

/**
 * - `follows`: the batch goes on from where the reading stands.
 * - `short`: the partition ends before that, perhaps only because a new leader has yet to catch up.
 * - `unexpected`: it does not follow, but it may only be stale. Seek again.
 * - `deleted`: the offsets from `next` up to the batch are gone.
 * - `replaced`: this is not the log that was read before.
 */
export type Verdict = 'follows' | 'short' | 'unexpected' | 'deleted' | 'replaced'

/** A topic can be made anew, and grow past the cursor, unseen in a silence of this length. */
const SILENCE_MS = 1000
/** KafkaJS acts on a seek only after the fetch under way, which takes up to 5 s by default. */
const UNANSWERED_MS = 7000
/** A new leader's end can lag until a dead follower is given up, which takes 30 s by default. */
const SHORT_FOR_GOOD_MS = 35_000
/** After this long, retention may have taken the last message, and KafkaJS would log an error about a seek to it. */
const RECHECK_FOR_MS = 10 * 60_000

/**
 * Where the reading of a partition stands, and whether a batch follows on from there. It reads no clock.
 *
 * A topic that is made anew has the same offsets for other messages, and KafkaJS does not show a topic's id. So a seek
 * goes to the last message that was read, and its timestamp shows whether it is still the same one.
 */
export class Cursor {
  /** It is not known until the first batch, if the client chooses where to start. */
  next: number | undefined
  /** Whether a batch has followed on since the last seek. */
  isConfirmed = false
  #last: MessageId | undefined
  #expectedFrom = 0
  #isCaughtUp = false
  #shortSinceMs: number | undefined
  /** One batch out of place may be stale. A second, after a seek, is not. */
  #wasSurprised = false
  #mayProbe = true
  #isProbing = false
  #soughtAtMs = 0
  #heardAtMs = 0
  #movedAtMs = -Infinity

  constructor(position?: Partial<Position>) {
    this.next = position?.next
    this.#last = position?.last
  }

  /** Gives the offset to seek to. */
  startSeek(nowMs: number): number | undefined {
    const offset = this.#last?.offset ?? this.next
    this.isConfirmed = this.#isProbing = false
    this.#expectedFrom = offset ?? 0
    this.#soughtAtMs = nowMs
    return offset
  }

  /**
   * Says whether to fetch the partition's oldest messages, to learn where it ends. Kafka refuses an offset beyond the
   * end, but some brokers just let the fetch wait until the partition has grown that far.
   */
  startProbe(nowMs: number): boolean {
    const isAnswerDue = this.#last !== undefined || this.#shortSinceMs !== undefined
    if (this.isConfirmed || !isAnswerDue || !this.#mayProbe || nowMs - this.#soughtAtMs < UNANSWERED_MS) return false
    this.#mayProbe = false
    this.#isProbing = true
    return true
  }

  /** The broker has refused some offset, so it needs no probe. */
  onReset(): void {
    this.#mayProbe = false
  }

  /** KafkaJS shows no empty batch, so only a seek tells that a partition is still there. */
  isWorthRechecking(nowMs: number): boolean {
    return this.#isSilent(nowMs) && nowMs - this.#movedAtMs < RECHECK_FOR_MS
  }

  #isSilent(nowMs: number): boolean {
    return this.isConfirmed && this.#isCaughtUp && this.#last !== undefined && nowMs - this.#heardAtMs > SILENCE_MS
  }

  check(batch: Batch, nowMs: number): Verdict {
    const { from, end } = batch
    this.next ??= from
    const isShort = end >= 0 && end < this.next
    this.#shortSinceMs = isShort ? (this.#shortSinceMs ?? nowMs) : undefined
    const wasSentBack = isShort && from < this.#expectedFrom
    if (wasSentBack && this.#isProbing) return this.#judgeProbe(nowMs)
    const verdict = from > this.next ? 'deleted' : wasSentBack ? 'replaced' : undefined
    if (verdict) {
      this.#wasSurprised = !this.#wasSurprised
      return this.#wasSurprised ? 'unexpected' : verdict
    }
    if (this.#hasOtherLastMessage(batch)) return 'replaced'
    if (isShort) {
      this.isConfirmed = false
      return 'short'
    }
    this.#wasSurprised = false
    if (batch.next < this.#expectedFrom || (batch.values.length > 0 && this.#isSilent(nowMs))) return 'unexpected'
    this.isConfirmed = this.#mayProbe = true
    this.#isProbing = false
    this.#heardAtMs = nowMs
    return 'follows'
  }

  /** The broker has refused nothing, and producers set timestamps as they like, so only time can tell. */
  #judgeProbe(nowMs: number): Verdict {
    if (nowMs - (this.#shortSinceMs as number) >= SHORT_FOR_GOOD_MS) return 'replaced'
    this.#mayProbe = true
    return 'unexpected'
  }

  /** Compaction or retention may have removed that message, which proves nothing either way. */
  #hasOtherLastMessage(batch: Batch): boolean {
    const last = this.#last
    if (last === undefined || batch.from > last.offset) return false
    return messagesOf(batch).some(({ offset, timestamp }) => offset === last.offset && timestamp !== last.timestamp)
  }

  /** For a batch that follows, and that will be read. */
  advance({ next, end, values, messageAt }: Batch, nowMs: number): void {
    const message = values.length > 0 && messageAt(values.length - 1)
    if (message && message.offset >= (this.next ?? 0)) {
      this.#last = { offset: message.offset, timestamp: message.timestamp }
      this.#movedAtMs = nowMs
    }
    this.#expectedFrom = next
    this.next = Math.max(this.next ?? 0, next)
    this.#isCaughtUp = this.next >= end
  }
}
