/** Room that a wait for capacity has promised to one append. */
export interface Claim {
  readonly bytes: number
  /** Nothing was known of the size of the append. */
  readonly isGuess: boolean
  readonly lastTick: number
}

/** Claims in the order in which they were given. */
class ClaimQueue {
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
   * takes the newest, which follows the size of the latest appends.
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

/** A channel's claims. An append does not say whose it uses, so it takes the one that others are least likely to need. */
export class Claims {
  readonly #usual = new ClaimQueue()
  /** Those that were made larger for a refused append, by their size. No queue here is empty. */
  readonly #enlarged = new Map<number, ClaimQueue>()

  get isEmpty(): boolean {
    return this.#usual.isEmpty && this.#enlarged.size === 0
  }

  add(claim: Claim, isEnlarged: boolean): void {
    const queue = isEnlarged ? (this.#enlarged.get(claim.bytes) ?? new ClaimQueue()) : this.#usual
    if (isEnlarged) this.#enlarged.set(claim.bytes, queue)
    queue.add(claim)
  }

  covers(bytes: number): boolean {
    return this.#smallestFor(bytes) !== undefined
  }

  takeFor(bytes: number): Claim {
    const queue = this.#smallestFor(bytes) ?? this.#smallestFor(1)
    const claim = (queue as ClaimQueue).takeFor(bytes)
    if (queue !== this.#usual && queue?.isEmpty) this.#enlarged.delete(claim.bytes)
    return claim
  }

  takeExpired(tick: number): Claim[] {
    const expired = [this.#usual.takeExpired(tick)]
    for (const [size, queue] of this.#enlarged) {
      expired.push(queue.takeExpired(tick))
      if (queue.isEmpty) this.#enlarged.delete(size)
    }
    return expired.flat()
  }

  #smallestFor(bytes: number): ClaimQueue | undefined {
    if (this.#usual.covers(bytes)) return this.#usual
    let smallest = Infinity
    for (const size of this.#enlarged.keys()) if (bytes <= size && size < smallest) smallest = size
    return this.#enlarged.get(smallest)
  }
}
