import { types } from 'node:util'

/** A token may lead to anything, such as a whole server, so only its nearest values are looked at. */
const [MOST_VALUES, MOST_LEVELS] = [64, 3]
const BYTES_PER_VALUE = 16
const LARGE_BYTES = 1024
/** Strings are remembered by holding them, which may outlast their rows. */
const [MOST_STRINGS, MOST_STRING_BYTES] = [16, 8 * 2 ** 20]

const countedObjects = new WeakSet<object>()

/**
 * Estimates what a channel's tokens keep in memory, and runs none of their code. The rows of one message or file often
 * share a large value, which is held only once and so is counted only once.
 */
export class TokenSizes {
  /** The last to be used is first. */
  #strings: string[] = []
  /** The large values of the last token, except objects that were counted before. */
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
      else countedObjects.add(value)
    }
    let bytes = strings.reduce((sum, text) => sum + 2 * text.length, 0)
    for (const text of this.#strings) {
      if (strings.includes(text)) continue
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
    if (typeof value === 'string') return this.#bytesOfString(value)
    if (typeof value !== 'object' || value === null || countedObjects.has(value)) return 0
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

  #bytesOfString(text: string): number {
    const bytes = this.#count(text, 2 * text.length)
    const earlier = bytes >= LARGE_BYTES ? this.#strings.find((other) => other === text) : undefined
    if (earlier === undefined) return bytes
    // JavaScript cannot tell a copy from the original. V8 keeps one of each property key, so this frees any copy.
    const keys = Object.create(null)
    keys[earlier] = keys[text] = true
    return 0
  }

  #count(value: string | object, bytes: number): number {
    if (bytes >= LARGE_BYTES) this.#fresh.push(value)
    return bytes
  }
}
