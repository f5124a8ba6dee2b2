import { types } from 'node:util'

/** A token may lead to anything, such as a whole server, so only its nearest values are looked at. */
const [MOST_VALUES, MOST_LEVELS] = [64, 3]
const BYTES_PER_VALUE = 16
const LARGE_BYTES = 1024
/** Strings are remembered by holding them, which may outlast their rows. */
const [MOST_STRINGS, MOST_STRING_BYTES] = [16, 8 * 2 ** 20]
/**
 * A value that was charged to another channel, or to a row that failed, may be held by nothing else later on. One file
 * in the tokens of many tables must not fill the buffer, and a stuck table's backlog of messages must. So only this
 * many of a channel's pending tokens get such values free.
 */
const MOST_FREE_REPEATS = 4

interface CountedString {
  readonly original: string
  /** The equal string that came last. Comparing a string with itself is quick, however long it is. */
  latest: string
  /** The number of the last token that had it. */
  lastToken: number
}

const chargedObjects = new WeakSet<object>()
/** The large strings that channels used last, and still remember. The last to be used is last. */
const chargedStrings = new Set<CountedString>()

function noteUse(counted: CountedString): void {
  chargedStrings.delete(counted)
  chargedStrings.add(counted)
  if (chargedStrings.size > MOST_STRINGS) chargedStrings.delete(chargedStrings.values().next().value as CountedString)
}

function wasCharged(value: string | object): boolean {
  if (typeof value !== 'string') return chargedObjects.has(value)
  for (const { latest } of chargedStrings) if (latest === value) return true
  return false
}

const bytesOfText = (text: string) => 2 * text.length

/** Parsers give objects with no prototype or an empty one, and under Jest Node's objects have another realm's. */
function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value)
  if (prototype === Object.prototype) return true
  // Listing the exports of a module that is still loading throws.
  if (prototype === null) return !types.isModuleNamespaceObject(value)
  return !types.isProxy(prototype) && Object.getPrototypeOf(prototype) === null
}

/**
 * Estimates what a channel's tokens keep in memory, and runs none of their code. The rows of one message or file often
 * share a large value, which is held only once and so is counted only once.
 *
 * JavaScript cannot tell a copy of a string from the original. So the original takes the place of each equal string in
 * a token, which no program can observe, and any copy is freed.
 */
export class TokenSizes {
  /** The row that brought each large object to this channel. */
  readonly #objects = new WeakMap<object, number>()
  /** A handler may append a failed row's token again, so the objects of rows before this one are looked at anew. */
  #failedUpTo = 0
  #rowsWithFreeRepeats: number[] = []
  /** The last to be used is first. */
  #strings: CountedString[] = []
  /** The large values that the last token was the channel's first to have. */
  #fresh: (string | object)[] = []
  /** What those of them that were charged before take. */
  #repeatBytes = 0
  #valuesLeft = 0
  #tokens = 0

  measure(token: unknown): number {
    this.discard()
    this.#valuesLeft = MOST_VALUES
    this.#tokens++
    this.#repeatBytes = 0
    const bytes = this.#bytesOf(token, MOST_LEVELS)
    return this.#hasFreeRepeat ? bytes - this.#repeatBytes : bytes
  }

  get #hasFreeRepeat(): boolean {
    return this.#repeatBytes > 0 && this.#rowsWithFreeRepeats.length < MOST_FREE_REPEATS
  }

  /** The append of the last token that was measured has been refused, so nothing of it may be held. */
  discard(): void {
    if (this.#fresh.length > 0) this.#fresh = []
  }

  /** The append of the last token that was measured has been taken, and starts at this row. */
  keep(row: number): void {
    if (this.#fresh.length === 0) return
    if (this.#hasFreeRepeat) this.#rowsWithFreeRepeats.push(row)
    const strings: CountedString[] = []
    for (const value of this.#fresh.splice(0)) {
      if (typeof value === 'string') strings.push({ original: value, latest: value, lastToken: this.#tokens })
      else {
        this.#objects.set(value, row)
        chargedObjects.add(value)
      }
    }
    if (strings.length === 0) return
    strings.forEach(noteUse)
    let bytes = strings.reduce((sum, { original }) => sum + bytesOfText(original), 0)
    for (const counted of this.#strings) {
      bytes += bytesOfText(counted.original)
      const fits = strings.length < MOST_STRINGS && bytes <= MOST_STRING_BYTES
      if (fits || counted.lastToken === this.#tokens) strings.push(counted)
      else chargedStrings.delete(counted)
    }
    this.#strings = strings
  }

  /** What to hold in place of a token that has just been measured. */
  originalOf(token: unknown): unknown {
    if (typeof token !== 'string' || bytesOfText(token) < LARGE_BYTES) return token
    const [counted] = this.#strings
    return counted?.latest === token ? counted.original : token
  }

  noteSettled(start: number, end: number, hasFailed: boolean): void {
    if (hasFailed) this.#failedUpTo = Math.max(this.#failedUpTo, end)
    if (this.#rowsWithFreeRepeats.length === 0) return
    this.#rowsWithFreeRepeats = this.#rowsWithFreeRepeats.filter((row) => row < start || row >= end)
  }

  /** No token is pending. */
  forgetStrings(): void {
    if (this.#strings.length > 0) for (const counted of this.#strings.splice(0)) chargedStrings.delete(counted)
  }

  #bytesOf(value: unknown, levels: number, holder?: object, keyInHolder?: PropertyKey): number {
    if (typeof value === 'string') return this.#bytesOfString(value, holder, keyInHolder)
    if (typeof value !== 'object' || value === null || (this.#objects.get(value) ?? -1) >= this.#failedUpTo) return 0
    if (ArrayBuffer.isView(value)) return this.#count(value, value.byteLength)
    if (types.isProxy(value)) return 0
    const isArray = Array.isArray(value)
    if (!isArray && !isPlain(value)) return types.isAnyArrayBuffer(value) ? this.#count(value, value.byteLength) : 0
    if (levels === 0) return 0
    const keys = isArray ? undefined : Object.keys(value)
    // Listing the keys of a large object takes long, so it is done only once.
    let bytes = keys ? this.#count(value, BYTES_PER_VALUE * keys.length) : 0
    for (const key of keys ?? Array.prototype.keys.call(value)) {
      if (this.#valuesLeft-- <= 0) break
      const child = Object.getOwnPropertyDescriptor(value, key)?.value
      bytes += (keys ? 0 : BYTES_PER_VALUE) + this.#bytesOf(child, levels - 1, value, key)
    }
    return bytes
  }

  #bytesOfString(text: string, holder?: object, key?: PropertyKey): number {
    const bytes = bytesOfText(text)
    if (bytes < LARGE_BYTES) return bytes
    const index = this.#strings.findIndex(({ latest }) => latest === text)
    if (index < 0) return this.#count(text, bytes)
    const counted = this.#strings[index] as CountedString
    if (index > 0) this.#strings.unshift(...this.#strings.splice(index, 1))
    noteUse(counted)
    counted.latest = text
    counted.lastToken = this.#tokens
    if (holder) Reflect.set(holder, key as PropertyKey, counted.original)
    return 0
  }

  #count(value: string | object, bytes: number): number {
    if (bytes < LARGE_BYTES) return bytes
    this.#fresh.push(value)
    if (wasCharged(value)) this.#repeatBytes += bytes
    return bytes
  }
}
