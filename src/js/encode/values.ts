import { BadValue } from './bad-value'
import { Limit, Tag, Word } from './format'
import { compactText } from './json-row'
import { type Key, KeyCache } from './keys'
import { hiddenDataOf, Losses, NOT_FINITE } from './losses'
import type { RowCheck } from './row-check'
import { RowRules } from './rules'
import { checkSize, LONG_ARRAY, measureLongArray, TOO_LARGE, tooDeep } from './size'
import { hasToJson, isPlain, LooseJson, RawJson, simplifyValue } from './special'

const INITIAL_WORDS = 512
/** Room for a key, any value of fixed size, and the ends of all that it is nested in. */
export const SPARE_WORDS = Limit.Depth + 16

/** Writes values into a chunk. The position is passed and returned rather than kept in a field, so that it stays in a register. */
export class ValueWriter {
  protected length = 0
  protected text = ''
  /** What the rows take as JSON beyond their words and text: mostly the names behind key ids. */
  protected impliedBytes = 0
  protected words = new Int32Array(INITIAL_WORDS)
  private view = new DataView(this.words.buffer)
  protected limit = INITIAL_WORDS - SPARE_WORDS
  protected keys = new KeyCache()
  protected rules = new RowRules()
  protected readonly losses = new Losses()
  protected rowStartBytes = 0
  /** The least that this row's long arrays take as JSON. */
  protected longArrayBytes = 0

  /** Close to the size of the chunk as JSON. Rust corrects the budget once it knows. */
  get textBytes(): number {
    return this.length * 2 + this.text.length + this.impliedBytes
  }

  /** With `check`, the object is a row of a declared table. */
  protected object(object: object, at: number, depth: number, parent: Key, check?: RowCheck): number {
    if (depth > Limit.Depth) throw tooDeep()
    const keys = this.keys
    const losses = this.losses.all
    let placedLosses = losses.length
    let previous: Key | undefined
    let key = parent.firstChild
    let keyBytes = 0
    let name = ''
    this.words[at++] = Tag.Object | parent.bits
    try {
      // V8 reads fields straight from their slots in exactly this form of loop, and drops the check.
      for (name in object) {
        // biome-ignore lint/suspicious/noPrototypeBuiltins: V8 does not optimise Object.hasOwn away.
        if (!Object.prototype.hasOwnProperty.call(object, name)) continue
        let value = (object as Record<string, unknown>)[name]
        let sentName = name
        if (check !== undefined) {
          value = check.member(name, value)
          if (value === undefined) continue
          sentName = check.name
        }
        if (key.name !== sentName) {
          key = keys.find(sentName, parent)
          if (previous === undefined) parent.firstChild = key
          else previous.next = key
        }
        at = this.reserve(at)
        if (key.definedIn !== keys.period) at = this.defineKey(key, sentName, at)
        else keyBytes += sentName.length + 4

        if (typeof value === 'string') at = this.string(Tag.String | key.bits, value, at)
        else if (typeof value === 'number') at = this.number(key.bits, value, at)
        else at = this.other(value, name, at, depth, key)
        if (losses.length > placedLosses) placedLosses = this.losses.placeUnder(key.name, depth, placedLosses)
        previous = key
        key = key.next
      }
    } catch (thrown) {
      throw BadValue.within(thrown, object, name)
    }
    const hidden = previous === undefined ? hiddenDataOf(object) : undefined
    if (hidden !== undefined) this.losses.add(hidden)
    this.impliedBytes += keyBytes
    return this.word(Tag.End, at)
  }

  private defineKey(key: Key, name: string, at: number): number {
    if (key.bits !== 0) key.definedIn = this.keys.period
    return this.string(Tag.Key | key.bits, name, at)
  }

  private array(array: readonly unknown[], at: number, depth: number, parent: Key): number {
    if (depth > Limit.Depth) throw tooDeep()
    if (array.length > LONG_ARRAY) this.longArrayBytes = measureLongArray(array, this.longArrayBytes)
    let index = 0
    this.words[at++] = Tag.Array | parent.bits
    try {
      for (const length = array.length; index < length; index++) {
        const value = array[index]
        at = this.reserve(at)
        if (typeof value === 'string') at = this.string(Tag.String, value, at)
        else if (typeof value === 'number') at = this.number(0, value, at)
        else at = this.other(value, index, at, depth, parent)
      }
    } catch (thrown) {
      throw BadValue.within(thrown, array, index)
    }
    return this.word(Tag.End, at)
  }

  /** `place` is the value's key, or its index in an array. */
  private other(value: unknown, place: string | number, at: number, depth: number, key: Key): number {
    if (value === null) return this.word(Tag.Null | key.bits, at)
    if (typeof value === 'boolean') return this.word((value ? Tag.True : Tag.False) | key.bits, at)
    if (Array.isArray(value)) {
      if (!hasToJson(value)) return this.array(value, at, depth + 1, key)
    } else if (key.hasIdKeys ? isPlainOfNewShape(value) : isPlain(value)) {
      return this.object(value as object, at, depth + 1, key)
    }
    return this.special(value, place, at, depth, key)
  }

  private special(given: unknown, place: string | number, at: number, depth: number, key: Key): number {
    const isObject = typeof given === 'object' || typeof given === 'function'
    const value = isObject ? simplifyValue(given as object, place, this.rules.binaryFormat) : given
    if (typeof value === 'string') return this.string(Tag.String | key.bits, value, at)
    if (typeof value === 'number') return this.number(key.bits, value, at)
    if (typeof value === 'bigint') return this.string(Tag.Literal | key.bits, value.toString(), at)
    if (typeof value === 'boolean' || value === null) return this.other(value, place, at, depth, key)
    // JSON leaves the rest out of an object, and writes null for it in an array.
    if (typeof value !== 'object') return typeof place === 'number' ? this.word(Tag.Null, at) : at
    if (value instanceof LooseJson) return this.string(Tag.Literal | key.bits, compactText(value.text), at)
    if (value instanceof RawJson) return this.string(Tag.Literal | key.bits, value.text, at)
    return Array.isArray(value) ? this.array(value, at, depth + 1, key) : this.object(value, at, depth + 1, key)
  }

  private number(keyBits: number, value: number, at: number): number {
    if ((value | 0) === value) return this.word(value, this.word(Tag.Int32 | keyBits, at))
    if (!Number.isFinite(value)) this.losses.add(NOT_FINITE)
    this.words[at] = Tag.Double | keyBits
    this.view.setFloat64(at * 4 + 4, value, true)
    return at + 3
  }

  protected string(head: number, text: string, at: number): number {
    if (text.length >= Word.LongLength) return this.longString(head, text, at)
    this.text += text
    return this.word(head | (text.length << Word.LengthShift), at)
  }

  private longString(head: number, text: string, at: number): number {
    checkSize(text.length)
    this.text += text
    this.stopHugeRow(at)
    return this.word(text.length, this.word(head | (Word.LongLength << Word.LengthShift), at))
  }

  protected word(word: number, at: number): number {
    this.words[at] = word
    return at + 1
  }

  protected reserve(at: number): number {
    if (at > this.limit) {
      this.stopHugeRow(at)
      this.resize(at, this.words.length * 2)
    }
    return at
  }

  /** Ends a row that cannot fit long before all of it has been written. */
  private stopHugeRow(at: number): void {
    const bytes = this.textBytes + (at - this.length) * 2 - this.rowStartBytes
    if (bytes > Limit.RowBytes * 3) throw new BadValue(TOO_LARGE)
  }

  protected resize(usedWords: number, words: number): void {
    const used = this.words.subarray(0, usedWords)
    this.words = new Int32Array(words)
    this.words.set(used)
    this.view = new DataView(this.words.buffer)
    this.limit = words - SPARE_WORDS
  }
}

/** An object with ids for keys has a shape of its own, and V8 would build a cache for each one that `isPlain` reads. */
function isPlainOfNewShape(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false
  return Reflect.get(value, 'constructor') === Object && typeof Reflect.get(value, 'toJSON') !== 'function'
}
