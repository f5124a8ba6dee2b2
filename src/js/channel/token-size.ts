import { types } from 'node:util'
import { setImmediate } from '../timers'

/** A token may lead to anything, such as a whole server, so only its nearest values are looked at. */
const [MOST_VALUES, MOST_LEVELS] = [64, 3]
const BYTES_PER_VALUE = 16
const LARGE_BYTES = 1024
const MOST_REMEMBERED = 8

/**
 * The last large values of this turn. The rows of one message often share it as their token, and it is held only once.
 * Equal strings pass for one, because JavaScript cannot tell a copy from the original.
 */
const counted: unknown[] = []
let valuesLeft = 0

/** About what a token keeps in memory. It runs none of the token's code. */
export function tokenBytes(token: unknown): number {
  valuesLeft = MOST_VALUES
  return bytesOf(token, MOST_LEVELS)
}

/** After a refusal, nothing holds the values that were counted for it. */
export function forgetTokens(): void {
  counted.length = 0
}

function bytesOf(value: unknown, levels: number): number {
  if (typeof value === 'string') return once(value, 2 * value.length)
  if (typeof value !== 'object' || value === null) return 0
  if (ArrayBuffer.isView(value)) return once(value, value.byteLength)
  if (levels === 0 || types.isProxy(value)) return 0
  const isArray = Array.isArray(value)
  if (!isArray && Object.getPrototypeOf(value) !== Object.prototype) return 0
  let bytes = 0
  for (const key of isArray ? Array.prototype.keys.call(value) : Object.keys(value)) {
    if (valuesLeft-- <= 0) break
    bytes += BYTES_PER_VALUE + bytesOf(Object.getOwnPropertyDescriptor(value, key)?.value, levels - 1)
  }
  return bytes
}

function once(value: unknown, bytes: number): number {
  if (bytes < LARGE_BYTES) return bytes
  if (counted.includes(value)) return 0
  if (counted.length === 0) setImmediate(forgetTokens)
  if (counted.push(value) > MOST_REMEMBERED) counted.shift()
  return bytes
}
