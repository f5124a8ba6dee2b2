import { detached } from '../context'
import { failure } from '../errors'
import type { Bridge } from '../native/bridge'
import { clearInterval, setInterval } from '../timers'
import { type WaitOptions, within } from '../wait'
import type { ChannelInput, Claim } from './channel-input'

/** Claims age by the ticks of a timer, so one never runs out before its caller has had a turn. */
const TICK_MS = 25
/** A caller may read its next row between the wait and the append, or may never append. */
const CLAIM_TICKS = 11
/** Before a channel's first append, its size is a guess, and a generous guess must not hold others up for long. */
const GUESS = { bytes: 128 * 1024, shareOfBudget: 1 / 32, ticks: 2 }
/** The next append may be this much larger than the recent ones. */
const SLACK = 1.25
/** Room that is promised and never used would otherwise refuse appends while the buffer is empty. */
const PROMISED_SHARE_OF_BUDGET = 1 / 4
const WAITERS_PER_TURN = 256

interface Waiter {
  readonly input: ChannelInput
  readonly wantedBytes: number
  resolve(): void
  reject(error: unknown): void
}

/**
 * Serves a connection's waits for capacity in turn. Each caller that is let through gets a claim on the room for one
 * append, which nobody else can take, so that they do not all wake on the same free bytes.
 */
export class Capacity {
  promisedBytes = 0
  readonly #claimants = new Set<ChannelInput>()
  /** Each share of the budget has its own queue, so a stuck table holds up no other. */
  readonly #queues = new Map<object, Set<Waiter>>()
  #ticker: NodeJS.Timeout | undefined
  #ticks = 0

  /** `handOverAll` gives back the allowances that channels hold unused, and `serveLater` calls `serve` in a later turn. */
  constructor(
    private readonly bridge: Bridge,
    private readonly handOverAll: () => void,
    private readonly serveLater: () => void,
  ) {}

  get hasWaiters(): boolean {
    return this.#queues.size > 0
  }

  wait(input: ChannelInput, wait: WaitOptions): Promise<void> {
    const { owner, wantedBytes } = input
    owner.checkOpen()
    wait.signal?.throwIfAborted()
    // A caller who comes back without having appended needs no second claim.
    if (input.unusedClaim !== undefined && input.unusedClaim === input.claims.at(-1)) this.redeem(input)
    if (!this.#queues.has(owner.share)) {
      if (this.#claim(input, wantedBytes)) return Promise.resolve()
      this.handOverAll()
      if (this.#claim(input, wantedBytes)) return Promise.resolve()
    }
    let waiter!: Waiter
    const served = new Promise<void>((resolve, reject) => {
      waiter = { input, wantedBytes, resolve, reject }
    })
    this.#queues.set(owner.share, (this.#queues.get(owner.share) ?? new Set()).add(waiter))
    const timedOut = () => failure('ReceiverSaturated', `The buffer is still full after ${wait.timeoutMs} ms.`)
    return this.bridge.holdUntil(within(served, wait, timedOut)).catch((error) => {
      if (this.#leave(waiter)) this.serveLater()
      throw error
    })
  }

  /** An append takes the newest claim, so those that nobody uses grow old. */
  redeem(input: ChannelInput): void {
    this.promisedBytes -= input.claims.pop()?.bytes ?? 0
    input.unusedClaim = undefined
  }

  readonly #tick = () => {
    this.#ticks++
    for (const input of this.#claimants) {
      const live = input.claims.findIndex((claim) => claim.lastTick > this.#ticks)
      for (const claim of input.claims.splice(0, live < 0 ? Infinity : live)) this.promisedBytes -= claim.bytes
      if (live < 0) this.#forget(input)
    }
    this.serve()
  }

  #forget(claimant: ChannelInput): void {
    this.#claimants.delete(claimant)
    if (this.#claimants.size > 0) return
    clearInterval(this.#ticker)
    this.#ticker = undefined
  }

  /** Ends the waits on a channel that takes no more appends. */
  close(input: ChannelInput): void {
    while (input.claims.length > 0) this.redeem(input)
    this.#forget(input)
    for (const waiter of this.#queues.get(input.owner.share) ?? []) {
      if (waiter.input !== input) continue
      this.#leave(waiter)
      try {
        input.owner.checkOpen()
      } catch (error) {
        waiter.reject(error)
      }
    }
    this.serve()
  }

  /** A queue that has been served goes to the back, and this loop comes to it again. */
  serve(): void {
    let served = 0
    for (const [share, queue] of this.#queues) {
      const [waiter] = queue as Set<Waiter> & [Waiter]
      if (!this.#claim(waiter.input, waiter.wantedBytes)) continue
      this.#leave(waiter)
      waiter.resolve()
      if (this.#queues.delete(share)) this.#queues.set(share, queue)
      if (++served < WAITERS_PER_TURN) continue
      this.serveLater()
      break
    }
  }

  #claim(input: ChannelInput, wantedBytes: number): boolean {
    const { channel, usualBytes } = input
    const budget = channel.maxAppendBytes
    const expected = Math.min(usualBytes * SLACK || Math.min(GUESS.bytes, budget * GUESS.shareOfBudget), budget / 2)
    const bytes = Math.ceil(Math.max(expected, wantedBytes))
    const total = this.promisedBytes + bytes
    if (this.promisedBytes > 0 && total > budget * PROMISED_SHARE_OF_BUDGET) return false
    if (!this.bridge.native.hasCapacity(channel.id, total)) return false
    const claim: Claim = { bytes, lastTick: this.#ticks + (usualBytes > 0 ? CLAIM_TICKS : GUESS.ticks) }
    input.claims.push(claim)
    this.#claimants.add(input)
    this.promisedBytes = total
    this.#ticker ??= detached(() => setInterval(this.#tick, TICK_MS).unref())
    Promise.resolve().then(() => {
      input.unusedClaim = claim
    })
    return true
  }

  /** Says whether it was still in its queue. */
  #leave(waiter: Waiter): boolean {
    const { share } = waiter.input.owner
    const queue = this.#queues.get(share)
    if (!queue?.delete(waiter)) return false
    if (queue.size === 0) this.#queues.delete(share)
    return true
  }
}
