/** The longest wait that a timer can hold. */
export const MAX_DELAY_MS = 2 ** 31 - 1

export function checkDelay(name: string, delayMs: number): void {
  if (typeof delayMs !== 'number' || !(delayMs >= 0 && delayMs <= MAX_DELAY_MS)) {
    throw new RangeError(`${name} must be a number of milliseconds from 0 to ${MAX_DELAY_MS}.`)
  }
}

/** A commit may also be held for ever. */
export function checkCommitDelay(delayMs: number): void {
  if (delayMs !== Infinity) checkDelay('commitDelayMs', delayMs)
}
