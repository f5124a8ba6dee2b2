import { detached } from '../context'
import { failure } from '../errors'
import type { Bridge } from '../native/bridge'
import { clearInterval, setInterval } from '../timers'
import { type WaitOptions, within } from '../wait'
import type { ChannelInput, Share } from './channel-input'
import type { Claim } from './claims'

/** Claims age by the ticks of a timer, so one never runs out before its caller has had a turn. */
const TICK_MS = 25
/** A caller may read its next row between the wait and the append, or may never append. */
const CLAIM_TICKS = 11
/** Before a table's first append its size is a guess, and a generous guess must not hold others up for long. */
const GUESS_TICKS = 2
/** With nothing to guess from, callers pass a few at a time. A table beside stuck ones can get only the last share. */
const BLIND_SHARES_OF_BUDGET = [1 / 4, 1 / 8, 1 / 16, 1 / 32]
/** The next append may be this much larger than the recent ones. */
const SLACK = 1.25
/** A claim takes memory too. */
const LEAST_CLAIM_BYTES = 256
/** Room that is promised and never used would otherwise refuse appends while the buffer is empty. */
const PROMISED_SHARE_OF_BUDGET = 1 / 2
/** When this much runs out unused at once while others wait, the callers are not appending, and get smaller claims. */
const WASTED_SHARE_OF_BUDGET = 1 / 16
/** Other tables that hold the room for this long may be stuck, so a caller then makes do with a smaller claim. */
const CROWDED_TICKS = 40
/** That claim still fits the table's usual append, if it is no larger than this. */
const ORDINARY_BYTES = 2 ** 20
const WAITERS_PER_TURN = 256
/** A connection with many stuck tables must not slow another, so that one's events try only the first of its queues. */
const QUEUES_TRIED_BY_OTHERS = 8

interface Waiter {
  readonly input: ChannelInput
  readonly wantedBytes: number
  resolve(): void
  reject(error: unknown): void
}

const firstOf = (queue: Set<Waiter>) => queue.values().next().value as Waiter
const usualBytesOf = (input: ChannelInput) => input.usualBytes || input.owner.share.usualBytes

function claimSize({ channel, owner }: ChannelInput, expectedBytes: number): number {
  const bytes = Math.max(expectedBytes * owner.share.discount, LEAST_CLAIM_BYTES)
  return Math.ceil(Math.min(bytes, channel.maxAppendBytes / 2))
}

/** The sizes to try for a channel's next claim. The largest is first. */
function claimSizes(input: ChannelInput): number[] {
  const usualBytes = usualBytesOf(input)
  if (usualBytes > 0) return [claimSize(input, usualBytes * SLACK)]
  return BLIND_SHARES_OF_BUDGET.map((part) => claimSize(input, input.channel.maxAppendBytes * part))
}

/** This thread's connections that share memory and have waiters. The one that was served longest ago is first. */
const waiting = new Set<Capacity>()

/**
 * Serves a connection's waits for capacity in turn. Each caller that is let through gets a claim on the room for one
 * append, which nobody else can take, so that they do not all wake on the same free bytes.
 */
export class Capacity {
  promisedBytes = 0
  readonly #claimants = new Set<ChannelInput>()
  /** Each share of the budget has its own queue, so a stuck table holds up no other. */
  readonly #queues = new Map<Share, Set<Waiter>>()
  #ticker: NodeJS.Timeout | undefined
  #ticks = 0
  /** What the last channel to use a claim usually appends, whatever its table. */
  #usualBytes = 0

  /** `handOverAll` gives back the allowances that channels hold unused, and `serveLater` calls `serve` in a later turn. */
  constructor(
    private readonly bridge: Bridge,
    private readonly sharesMemory: boolean,
    private readonly handOverAll: () => void,
    private readonly serveLater: () => void,
  ) {}

  /** The room that this connection may have freed is offered in turn to all that share it. */
  offerRoom(): void {
    if (!this.sharesMemory) this.serve()
    else if (waiting.size > 0) {
      for (const capacity of [...waiting]) capacity.serve(capacity === this ? Infinity : QUEUES_TRIED_BY_OTHERS)
    }
  }

  get hasWaiters(): boolean {
    return this.#queues.size > 0
  }

  wait(input: ChannelInput, wait: WaitOptions): Promise<void> {
    const { owner, wantedBytes } = input
    owner.checkOpen()
    wait.signal?.throwIfAborted()
    if (!this.#queues.has(owner.share)) {
      if (this.#claim(input, wantedBytes)) return Promise.resolve()
      this.handOverAll()
      if (this.#claim(input, wantedBytes)) return Promise.resolve()
      owner.share.unservedSinceTick = Math.min(owner.share.unservedSinceTick, this.#ticks)
    }
    let waiter!: Waiter
    const served = new Promise<void>((resolve, reject) => {
      waiter = { input, wantedBytes, resolve, reject }
    })
    this.#queues.set(owner.share, (this.#queues.get(owner.share) ?? new Set()).add(waiter))
    if (this.sharesMemory) waiting.add(this)
    this.#tickWhileNeeded()
    const timedOut = () => failure('ReceiverSaturated', `The buffer is still full after ${wait.timeoutMs} ms.`)
    return this.bridge.holdUntil(within(served, wait, timedOut)).catch((error) => {
      if (this.#leave(waiter)) this.serveLater()
      throw error
    })
  }

  redeem(input: ChannelInput, bytes: number): void {
    this.#release(input, input.claims.takeFor(bytes))
    this.#usualBytes = input.usualBytes
    input.owner.share.discount = 1
  }

  #release(input: ChannelInput, { bytes }: Claim): void {
    this.#promise(input, -bytes)
  }

  #promise(input: ChannelInput, bytes: number): void {
    input.promisedBytes += bytes
    this.promisedBytes += bytes
    this.bridge.native.promise(this.promisedBytes)
  }

  readonly #tick = () => {
    this.#ticks++
    const wasted = new Map<Share, number>()
    for (const input of this.#claimants) {
      const expired = input.claims.takeExpired(this.#ticks)
      for (const claim of expired) this.#release(input, claim)
      const { share } = input.owner
      // A guess that ran out says nothing about the claims of a size that has been learnt since.
      const telling = expired.filter(({ isGuess }) => !isGuess || share.usualBytes === 0)
      const shareOfBudget = telling.reduce((sum, { bytes }) => sum + bytes, 0) / input.channel.maxAppendBytes
      if (expired.length > 0) wasted.set(share, (wasted.get(share) ?? 0) + shareOfBudget)
      if (input.claims.isEmpty) this.#claimants.delete(input)
    }
    for (const [share, shareOfBudget] of wasted) {
      if (!this.#queues.has(share)) share.discount = 1
      else if (shareOfBudget >= WASTED_SHARE_OF_BUDGET) share.discount /= 4
    }
    this.serve()
    this.#askForPriority()
    this.#tickWhileNeeded()
  }

  /** A waiter that has outlasted the claims before it may be passed by later ones for ever. */
  #askForPriority(): void {
    for (const [share, queue] of this.#queues) {
      if (this.#ticks <= share.unservedSinceTick + CLAIM_TICKS) continue
      const { input, wantedBytes } = firstOf(queue)
      const bytes = Math.max(claimSizes(input).at(-1) as number, wantedBytes)
      this.bridge.native.askForPriority(input.channel.id, bytes, this.promisedBytes)
    }
  }

  /** Waiters need ticks too, because no event tells of the shared memory that another thread has freed. */
  #tickWhileNeeded(): void {
    if (this.#claimants.size > 0 || this.hasWaiters) {
      this.#ticker ??= detached(() => setInterval(this.#tick, TICK_MS).unref())
    } else {
      clearInterval(this.#ticker)
      this.#ticker = undefined
    }
  }

  /** Ends the waits on a channel that takes no more appends. */
  close(input: ChannelInput, error: () => Error): void {
    for (const claim of input.claims.takeExpired(Infinity)) this.#release(input, claim)
    this.#claimants.delete(input)
    for (const waiter of this.#queues.get(input.owner.share) ?? []) {
      if (waiter.input !== input) continue
      this.#leave(waiter)
      waiter.reject(error())
    }
    this.serve()
    this.#tickWhileNeeded()
  }

  /** A queue that has been served goes to the back, and this loop comes to it again. */
  serve(mostRefused = Infinity): void {
    let [served, refused] = [0, 0]
    for (const [share, queue] of this.#queues) {
      const waiter = firstOf(queue)
      if (!this.#claim(waiter.input, waiter.wantedBytes)) {
        if (++refused < mostRefused) continue
        break
      }
      this.#leave(waiter)
      waiter.resolve()
      if (queue.size > 0) share.unservedSinceTick = this.#ticks
      if (this.#queues.delete(share)) this.#queues.set(share, queue)
      if (waiting.delete(this)) waiting.add(this)
      if (++served < WAITERS_PER_TURN) continue
      this.serveLater()
      break
    }
  }

  #claim(input: ChannelInput, wantedBytes: number): boolean {
    const { channel, owner } = input
    const { share } = owner
    if (this.promisedBytes >= channel.maxAppendBytes * PROMISED_SHARE_OF_BUDGET) return false
    const claim = (size: number) => this.#claimBytes(input, size, wantedBytes)
    const sizes = claimSizes(input)
    if (sizes.some(claim)) {
      share.crowdedSinceTick = Infinity
      return true
    }
    // The table's own rows come and go, so only a whole claim ends the time for which it has been crowded out.
    if (!this.bridge.native.isCrowdedOut(channel.id, Math.max(sizes.at(-1) as number, wantedBytes))) return false
    share.crowdedSinceTick = Math.min(share.crowdedSinceTick, this.#ticks)
    if (this.#ticks < share.crowdedSinceTick + CROWDED_TICKS) return false
    return claim(claimSize(input, Math.min((usualBytesOf(input) || this.#usualBytes) * SLACK, ORDINARY_BYTES)))
  }

  #claimBytes(input: ChannelInput, size: number, wantedBytes: number): boolean {
    const bytes = Math.max(size, wantedBytes)
    if (!this.bridge.native.grantClaim(input.channel.id, bytes, this.promisedBytes)) return false
    input.owner.share.unservedSinceTick = Infinity
    const isGuess = usualBytesOf(input) === 0
    input.claims.add({ bytes, isGuess, lastTick: this.#ticks + (isGuess ? GUESS_TICKS : CLAIM_TICKS) }, bytes > size)
    this.#promise(input, bytes)
    this.#claimants.add(input)
    this.#tickWhileNeeded()
    return true
  }

  /** Says whether it was still in its queue. */
  #leave(waiter: Waiter): boolean {
    const { share } = waiter.input.owner
    const queue = this.#queues.get(share)
    if (!queue?.delete(waiter)) return false
    if (queue.size === 0) this.#queues.delete(share)
    if (!this.hasWaiters) waiting.delete(this)
    return true
  }
}
