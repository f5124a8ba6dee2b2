import type { Batch } from './batch'
import { Channel, HEALTHY } from './channel'
import { after } from './clock'
import { RateLimit } from './rate-limit'
import { badRequest, HttpError } from './reply'

const CONTINUATION_TOKEN = /^(\d+)_(\d+)$/

interface Uncommitted {
  batch: Batch
  offsetToken: string | null
  isDue: boolean
  cancelTimer?: () => void
}

/** A channel that takes batches in sequence from its latest opener, and commits them later, in that order. */
export class NamedChannel extends Channel {
  readonly rateLimit = new RateLimit()
  #clientSequencer = 0
  #rowSequencer = 0
  #uncommitted: Uncommitted[] = []
  #committing = true

  get hasUncommittedRows(): boolean {
    return this.#uncommitted.length > 0
  }

  /** Fences every earlier opener, and gives the first continuation token. */
  open(clientSequencer: number, offsetToken: string | undefined): string {
    this.loseUncommitted()
    this.#committing = true
    this.statusCode = HEALTHY
    this.offsetToken = offsetToken ?? this.offsetToken
    this.#clientSequencer = clientSequencer
    this.#rowSequencer = 0
    return `${clientSequencer}_0`
  }

  /** Gives the next continuation token. It reads the batch only if the token is the one that it expects. */
  append(continuationToken: string, read: () => Batch, offsetToken: string | null, commitDelayMs: number): string {
    const row = this.#rowSequencerOf(continuationToken)
    if (row > this.#rowSequencer && this.statusCode === HEALTHY) {
      this.invalidate('ERR_CHANNEL_MUST_BE_REOPENED_DUE_TO_ROW_SEQ_GAP')
    }
    if (this.statusCode !== HEALTHY) {
      throw new HttpError(409, this.statusCode, `Channel ${this.name} takes no rows until it is opened again.`)
    }
    // A used token gets the answer it got before, whatever its body holds now.
    if (row === this.#rowSequencer) {
      const batch = read()
      this.#rowSequencer++
      if (this.#committing) this.#queue({ batch, offsetToken, isDue: commitDelayMs === 0 }, commitDelayMs)
    }
    return `${this.#clientSequencer}_${row + 1}`
  }

  /** Nothing commits from now until the next open, so no offset passes over the lost rows. */
  loseUncommitted(): void {
    for (const { cancelTimer } of this.#uncommitted) cancelTimer?.()
    this.#uncommitted = []
    this.#committing = false
  }

  commitNow(): void {
    for (const uncommitted of this.#uncommitted) uncommitted.isDue = true
    this.#commitWhatIsDue()
  }

  invalidate(statusCode: string): void {
    this.loseUncommitted()
    this.statusCode = statusCode
  }

  #rowSequencerOf(continuationToken: string): number {
    const match = CONTINUATION_TOKEN.exec(continuationToken)
    if (!match) throw badRequest('continuationToken must come from the last open or append.')
    if (Number(match[1]) !== this.#clientSequencer) {
      const message = `Channel ${this.name} was opened again after this continuation token was issued.`
      throw new HttpError(400, 'STALE_CONTINUATION_TOKEN_SEQUENCER', message)
    }
    return Number(match[2])
  }

  #queue(uncommitted: Uncommitted, commitDelayMs: number): void {
    this.#uncommitted.push(uncommitted)
    this.#commitWhatIsDue()
    if (uncommitted.isDue || commitDelayMs === Infinity) return
    uncommitted.cancelTimer = after(commitDelayMs, () => {
      uncommitted.isDue = true
      this.#commitWhatIsDue()
    })
  }

  #commitWhatIsDue(): void {
    for (let next = this.#uncommitted[0]; next?.isDue; next = this.#uncommitted[0]) {
      this.#uncommitted.shift()
      next.cancelTimer?.()
      this.commit(next.batch, next.offsetToken)
    }
  }
}
