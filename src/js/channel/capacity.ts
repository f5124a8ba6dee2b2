import { detached } from '../context'
import { failure } from '../errors'
import type { Bridge } from '../native/bridge'
import { clearTimeout, nowMs, setTimeout } from '../timers'
import { type WaitOptions, within } from '../wait'
import type { ChannelInput, Claim } from './channel-input'

/** A caller may read its next row between the wait and the append, or may never append. */
const CLAIM_MS = 250
/** Before a channel's first append, its size is a guess, and a generous guess must not hold others up for long. */
const GUESS = { bytes: 128 * 1024, shareOfBudget: 1 / 32, ms: 20 }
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
  #timer: { handle: NodeJS.Timeout; atMs: number } | undefined

  /** `handOverAll` gives back the allowances that channels hold unused. */
  constructor(
    private readonly bridge: Bridge,
    private readonly handOverAll: () => void,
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
      this.expireClaims()
      if (this.#claim(input, wantedBytes)) return Promise.resolve()
    }
    let waiter!: Waiter
    const served = new Promise<void>((resolve, reject) => {
      waiter = { input, wantedBytes, resolve, reject }
    })
    this.#queues.set(owner.share, (this.#queues.get(owner.share) ?? new Set()).add(waiter))
    this.#serveBy(nowMs() + GUESS.ms)
    const timedOut = () => failure('ReceiverSaturated', `The buffer is still full after ${wait.timeoutMs} ms.`)
    return this.bridge.holdUntil(within(served, wait, timedOut)).catch((error) => {
      if (this.#leave(waiter)) this.#serveBy(0)
      throw error
    })
  }

  /** An append takes the newest claim, so those that nobody uses grow old. */
  redeem(input: ChannelInput): void {
    this.promisedBytes -= input.claims.pop()?.bytes ?? 0
    input.unusedClaim = undefined
  }

  expireClaims(): void {
    if (this.#claimants.size === 0) return
    const atMs = nowMs()
    for (const input of this.#claimants) {
      const live = input.claims.findIndex((claim) => claim.expiresAtMs > atMs)
      for (const claim of input.claims.splice(0, live < 0 ? Infinity : live)) this.promisedBytes -= claim.bytes
      if (live < 0) this.#claimants.delete(input)
    }
  }

  /** Ends the waits on a channel that takes no more appends. */
  close(input: ChannelInput): void {
    while (input.claims.length > 0) this.redeem(input)
    this.#claimants.delete(input)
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
    if (!this.hasWaiters) return
    this.expireClaims()
    let served = 0
    for (const [share, queue] of this.#queues) {
      const [waiter] = queue as Set<Waiter> & [Waiter]
      if (!this.#claim(waiter.input, waiter.wantedBytes)) continue
      this.#leave(waiter)
      waiter.resolve()
      if (this.#queues.delete(share)) this.#queues.set(share, queue)
      if (++served === WAITERS_PER_TURN) break
    }
    // No event tells of a claim that runs out.
    if (this.hasWaiters && this.promisedBytes > 0) this.#serveBy(served > 0 ? 0 : nowMs() + GUESS.ms)
  }

  #claim(input: ChannelInput, wantedBytes: number): boolean {
    const { channel, usualBytes } = input
    const budget = channel.maxAppendBytes
    const expected = Math.min(usualBytes || Math.min(GUESS.bytes, budget * GUESS.shareOfBudget), budget / 2)
    const bytes = Math.ceil(Math.max(expected, wantedBytes))
    const total = this.promisedBytes + bytes
    if (this.promisedBytes > 0 && total > budget * PROMISED_SHARE_OF_BUDGET) return false
    if (!this.bridge.native.hasCapacity(channel.id, total)) return false
    const claim: Claim = { bytes, expiresAtMs: nowMs() + (usualBytes > 0 ? CLAIM_MS : GUESS.ms) }
    input.claims.push(claim)
    this.#claimants.add(input)
    this.promisedBytes = total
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
    if (!this.hasWaiters) this.#clearTimer()
    return true
  }

  #serveBy(atMs: number): void {
    if (!this.hasWaiters || (this.#timer && this.#timer.atMs <= atMs)) return
    this.#clearTimer()
    const serve = () => {
      this.#timer = undefined
      this.serve()
    }
    this.#timer = { atMs, handle: detached(() => setTimeout(serve, Math.max(1, atMs - nowMs()))) }
  }

  #clearTimer(): void {
    clearTimeout(this.#timer?.handle)
    this.#timer = undefined
  }
}
