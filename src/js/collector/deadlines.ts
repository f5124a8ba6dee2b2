import { detached, timers } from '../core'

const TICKS = 32

/**
 * Timeouts of one length, which end up to a thirty-second of it late. They share one timer, because two timers of its
 * own would be a twentieth of a request's cost.
 */
export class Deadlines {
  /** With the tick at which each is due. A map keeps them in that order. */
  readonly #pending = new Map<() => void, number>()
  #ticks = 0
  #ticker: NodeJS.Timeout | undefined

  constructor(private readonly lengthMs: number) {}

  start(onTimeout: () => void): void {
    this.#pending.set(onTimeout, this.#ticks + TICKS + 1)
    this.#ticker ??= detached(() => timers.setInterval(() => this.#tick(), this.lengthMs / TICKS).unref())
  }

  cancel(onTimeout: () => void): void {
    this.#pending.delete(onTimeout)
  }

  #tick(): void {
    this.#ticks++
    for (const [onTimeout, dueTick] of this.#pending) {
      if (dueTick > this.#ticks) return
      this.#pending.delete(onTimeout)
      onTimeout()
    }
    timers.clearInterval(this.#ticker)
    this.#ticker = undefined
  }
}
