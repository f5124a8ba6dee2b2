import { types } from 'node:util'

/** A token may lead to anything, such as a whole server, so only its nearest values are looked at. */
const [MOST_VALUES, MOST_LEVELS] = [64, 3]
const BYTES_PER_VALUE = 16
const LARGE_BYTES = 1024
/** Strings are remembered by holding them, which may outlast their rows. */
const [MOST_STRINGS, MOST_STRING_BYTES] = [16, 8 * 2 ** 20]

/**
 * Estimates what a channel's tokens keep in memory, and runs none of their code. The rows of one message or file often
 * share a large value, which is held only once and so is counted only once.
 */
export class TokenSizes {
  readonly #objects = new WeakSet<object>()
  /** The newest is first. Equal strings pass for one, because JavaScript cannot tell a copy from the original. */
  #strings: string[] = []
  /** The large values that the last token was the first to have. */
  #fresh: (string | object)[] = []
  #valuesLeft = 0

  measure(token: unknown): number {
    if (this.#fresh.length > 0) this.#fresh = []
    this.#valuesLeft = MOST_VALUES
    return this.#bytesOf(token, MOST_LEVELS)
  }

  /** The append of the last token that was measured has been taken. */
  keep(): void {
    if (this.#fresh.length === 0) return
    const strings: string[] = []
    for (const value of this.#fresh.splice(0)) {
      if (typeof value === 'string') strings.push(value)
      else this.#objects.add(value)
    }
    let bytes = strings.reduce((sum, text) => sum + 2 * text.length, 0)
    for (const text of this.#strings) {
      bytes += 2 * text.length
      if (strings.length < MOST_STRINGS && bytes <= MOST_STRING_BYTES) strings.push(text)
    }
    this.#strings = strings
  }

  /** No token is pending. */
  forgetStrings(): void {
    if (this.#strings.length > 0) this.#strings = []
  }

  #bytesOf(value: unknown, levels: number): number {
    if (typeof value === 'string') {
      const bytes = 2 * value.length
      return bytes >= LARGE_BYTES && this.#strings.includes(value) ? 0 : this.#count(value, bytes)
    }
    if (typeof value !== 'object' || value === null || this.#objects.has(value)) return 0
    if (ArrayBuffer.isView(value)) return this.#count(value, value.byteLength)
    if (levels === 0 || types.isProxy(value)) return 0
    const isArray = Array.isArray(value)
    if (!isArray && Object.getPrototypeOf(value) !== Object.prototype) return 0
    const keys = isArray ? undefined : Object.keys(value)
    // Listing the keys of a large object takes long, so it is done only once.
    let bytes = keys ? this.#count(value, BYTES_PER_VALUE * keys.length) : 0
    for (const key of keys ?? Array.prototype.keys.call(value)) {
      if (this.#valuesLeft-- <= 0) break
      bytes +=
        (keys ? 0 : BYTES_PER_VALUE) + this.#bytesOf(Object.getOwnPropertyDescriptor(value, key)?.value, levels - 1)
    }
    return bytes
  }

  #count(value: string | object, bytes: number): number {
    if (bytes >= LARGE_BYTES) this.#fresh.push(value)
    return bytes
  }
}
