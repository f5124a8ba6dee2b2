/** Room that a wait for capacity has promised to one append. */
export interface Claim {
  readonly bytes: number
  /** Nothing was known of the size of the append. */
  readonly isGuess: boolean
  readonly lastTick: number
}

/** A channel's claims, in the order in which they were given. An append does not say whose it uses. */
export class Claims {
  #all: Claim[] = []
  /** Shifting a long array takes time for its whole length, so the claims before this index have been taken. */
  #first = 0

  get isEmpty(): boolean {
    return this.#all.length === 0
  }

  add(claim: Claim): void {
    this.#all.push(claim)
  }

  covers(bytes: number): boolean {
    return bytes <= Math.max(this.#all[this.#first]?.bytes ?? 0, this.#all.at(-1)?.bytes ?? 0)
  }

  /**
   * An append takes the oldest, so no claim runs out while each caller appends in time. One that is too large for it
   * takes the newest, which may have been sized for its refusal.
   */
  takeFor(bytes: number): Claim {
    const oldest = this.#all[this.#first] as Claim
    const claim = bytes <= oldest.bytes ? this.#all[this.#first++] : this.#all.pop()
    this.#dropTaken()
    return claim as Claim
  }

  takeExpired(tick: number): Claim[] {
    const start = this.#first
    while (this.#first < this.#all.length && (this.#all[this.#first] as Claim).lastTick <= tick) this.#first++
    const expired = this.#all.slice(start, this.#first)
    this.#dropTaken()
    return expired
  }

  #dropTaken(): void {
    if (2 * this.#first < this.#all.length) return
    this.#all = this.#all.slice(this.#first)
    this.#first = 0
  }
}
