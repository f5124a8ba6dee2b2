import type { KeyCache } from '../encode/keys'
import type { RowRules } from '../encode/rules'
import type { ChannelInfo } from '../native/messages'
import { Claims } from './claims'
import type { Tracker } from './tracker'

/** What the channels that draw on one share of the budget have in common. */
export class Share {
  /** What the last of them to append usually appends. It is zero before that. */
  usualBytes = 0
  /** Claims shrink by this factor while they go unused. */
  discount = 1
  /** Since when other tables have left no room for a whole claim. */
  crowdedSinceTick = Infinity
  /** Since when it has had waiters and got no claim. It outlasts a wait that times out, which the caller may repeat. */
  unservedSinceTick = Infinity
}

/** What the intake needs of a channel. */
export interface InputOwner {
  readonly tracker: Tracker
  readonly share: Share
  /** Whether Rust has a use for more rows now, when it has been handed this many. If not, it has an event to come. */
  isReadyAfter(rows: number): boolean
  checkOpen(): void
  onHandOver(): void
}

/** What the intake knows of one channel. */
export class ChannelInput {
  /** How many flushes Rust has been given, or will have been once the row that is being written is done. */
  flushes = 0
  rowsHandedOver = 0
  /** The bytes that Rust has set aside for this channel and that no append has used yet. */
  allowance = 0
  /** Whether it is handed its rows at the end of this turn. */
  isDue = false

  // These count the appends since the last hand-over.
  rows = 0
  textBytes = 0
  overheadBytes = 0
  /** The part of the overhead that stays in memory when the rows go to disk. */
  listenerBytes = 0
  largestBytes = 0

  /** The largest of the earlier appends. It fades by an eighth with each hand-over. */
  #earlierLargestBytes = 0
  /** The last append that was refused, unless one has got room since. A wait for capacity that starts now waits for it. */
  wantedBytes = 0
  readonly claims = new Claims()
  promisedBytes = 0
  /** It has stopped, and its slot is being freed. */
  isGone = false

  constructor(
    readonly owner: InputOwner,
    readonly channel: ChannelInfo,
    /** Its rows carry this number in the chunk. */
    readonly slot: number,
    readonly keys: KeyCache,
    readonly rules: RowRules,
  ) {}

  /** The largest of its recent appends. It is zero before the first. */
  get usualBytes(): number {
    return Math.max(this.largestBytes, this.#earlierLargestBytes)
  }

  noteLargest(bytes: number): void {
    const { share } = this.owner
    this.largestBytes = bytes
    // Guesses that went unused say nothing about claims of a known size.
    if (share.usualBytes === 0) share.discount = 1
    share.usualBytes = this.usualBytes
  }

  /** After a hand-over. */
  startOver(): void {
    this.allowance = 0
    if (this.rows === 0) return
    this.rowsHandedOver += this.rows
    this.#earlierLargestBytes = Math.max(this.largestBytes, Math.floor(this.#earlierLargestBytes * 0.875))
    this.rows = this.textBytes = this.overheadBytes = this.listenerBytes = this.largestBytes = 0
    this.keys.countHandOver()
    this.owner.onHandOver()
  }
}
