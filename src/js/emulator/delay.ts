import { setTimeout } from 'node:timers/promises'

export const MAX_TIMER_MS = 2 ** 31 - 1

/** Node would silently turn a delay that is out of range into 1 ms. */
export function checkDelay(name: string, delayMs: number): void {
  if (typeof delayMs !== 'number' || !(delayMs >= 0 && delayMs <= MAX_TIMER_MS)) {
    throw new RangeError(`${name} must be a number of milliseconds from 0 to ${MAX_TIMER_MS}.`)
  }
}

/** A commit may also be held for ever. */
export function checkCommitDelay(delayMs: number): void {
  if (delayMs !== Infinity) checkDelay('commitDelayMs', delayMs)
}

/** The timer is unreferenced, so a long delay does not hold the process open after `close`. */
export async function delay(delayMs: number): Promise<void> {
  if (delayMs > 0) await setTimeout(delayMs, undefined, { ref: false })
}
