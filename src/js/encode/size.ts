// Refuses a value by the least that it could take as JSON, before much time or memory has gone into it.

import { BadValue } from './bad-value'
import { Limit } from './format'

export const TOO_LARGE = 'makes the row larger than 15 MiB. Store large content elsewhere and send a reference'
/** A shorter array is written sooner than it is measured. */
export const LONG_ARRAY = 2 ** 17
const MOST_NUMBER_BYTES = '-0.0000012345678901234567,'.length

export function checkSize(leastBytes: number): void {
  if (leastBytes > Limit.RowBytes) throw new BadValue(TOO_LARGE)
}

/** Adds the least that the array takes to `bytes`, and throws as soon as that is too much. */
export function measureLongArray(array: ArrayLike<unknown>, bytes: number): number {
  let least = bytes + '0,'.length * array.length
  // Spelling the numbers takes far longer than writing them, and is needed only if they might not fit.
  if (bytes + MOST_NUMBER_BYTES * array.length <= Limit.RowBytes) return least
  for (let index = 0; index < array.length && least <= Limit.RowBytes; index++) {
    const value = array[index]
    if (value == null) least += 'null'.length - 1
    else if (typeof value === 'number' && Number.isFinite(value)) least += String(value).length - 1
  }
  checkSize(least)
  return least
}

export function tooDeep(): BadValue {
  return new BadValue(`is nested more than ${Limit.Depth} levels deep. Flatten it`)
}
