import { types } from 'node:util'
import { kindOf, refusal } from '../errors'
import { addon, type Chunk } from '../native/addon'
import { BadValue } from './bad-value'
import { Limit, Tag, Word } from './format'
import { type Key, KeyCache } from './keys'
import { checkSize, LONG_ARRAY, measureLongArray, TOO_LARGE } from './size'
import { type FormatSource, RawJson, simplify } from './special'

const INITIAL_WORDS = 512
const KEPT_WORDS = 128 * 1024
/** Room for a key, any value of fixed size, and the ends of all that it is nested in. */
const SPARE_WORDS = Limit.Depth + 16
/** The true size of a row is within this factor of `textBytes`, either way. */
const MAX_SIZE_RATIO = 6
/** V8 answers this without reading a string that it stores at one byte a character. */
const BEYOND_LATIN1 = /[\u0100-\uffff]/

/**
 * Writes rows into a chunk. The position is passed and returned rather than kept in a field, so that it stays in a
 * register. After a method throws, the caller rolls back.
 */
export class ChunkWriter {
  private length = 0
  private text = ''
  /** What the rows take as JSON beyond their words and text: mostly the names behind key ids. */
  private impliedBytes = 0
  private words = new Int32Array(INITIAL_WORDS)
  private view = new DataView(this.words.buffer)
  private limit = INITIAL_WORDS - SPARE_WORDS
  private keys = new KeyCache()
  /** The slot of the channel that the last row was for. */
  private slot = 0
  private readonly saved = { length: 0, text: '', impliedBytes: 0, slot: 0 }
  private readonly append = { start: 0, textBytes: 0 }
  private rowStartBytes = 0
  /** The least that this row's long arrays take as JSON. */
  private longArrayBytes = 0

  constructor(private binaryFormat: FormatSource = () => 'BASE64') {}

  /** Close to the size of the chunk as JSON. Rust corrects the budget once it knows. */
  get textBytes(): number {
    return this.length * 2 + this.text.length + this.impliedBytes
  }

  /** The part of `textBytes` that was written since `startAppend`. */
  get appendBytes(): number {
    return this.textBytes - this.append.textBytes
  }

  get chunk(): Chunk {
    return [new Uint8Array(this.words.buffer, 0, this.length * 4), this.text, BEYOND_LATIN1.test(this.text)]
  }

  clear(): void {
    Object.assign(this.saved, { length: 0, text: '', impliedBytes: 0, slot: 0 })
    this.restore()
  }

  /** Says whose rows come next. `rollBack` returns to just before this call. */
  startAppend(keys: KeyCache, binaryFormat: FormatSource, slot: number): void {
    const { saved } = this
    saved.length = this.length
    saved.text = this.text
    saved.impliedBytes = this.impliedBytes
    saved.slot = this.slot
    if (slot !== this.slot) this.length = this.word(Tag.Channel | (slot << Word.KeyShift), this.length)
    this.slot = slot
    this.keys = keys
    this.binaryFormat = binaryFormat
    this.append.start = this.length
    this.append.textBytes = this.textBytes
  }

  rollBack(): void {
    this.keys.forgetDefinitions()
    this.restore()
  }

  private restore(): void {
    ;({ length: this.length, text: this.text, impliedBytes: this.impliedBytes, slot: this.slot } = this.saved)
    if (this.length === 0 && this.words.length > KEPT_WORDS) this.resize(0, KEPT_WORDS)
  }

  /** `index` is the row's place in an `appendRows`, for messages. */
  writeRow(row: unknown, index = -1): void {
    const start = this.length
    const characters = this.text.length
    this.rowStartBytes = this.textBytes
    this.longArrayBytes = 0
    try {
      const fields = isPlain(row) ? row : this.rowFields(row)
      this.length = this.object(fields, this.reserve(start), 1, this.keys.root)
      if (this.exceedsRowLimit(start, characters, this.rowStartBytes)) throw new BadValue(TOO_LARGE)
    } catch (thrown) {
      throw BadValue.from(thrown).toError(index < 0 ? 'row' : `rows[${index}]`)
    }
  }

  writeJson(json: unknown): void {
    if (typeof json !== 'string' && !types.isUint8Array(json)) {
      throw refusal('InvalidArgument', `json must be a string or a Uint8Array, not ${kindOf(json)}.`)
    }
    const tooLarge = () => new BadValue(TOO_LARGE).toError('json')
    const size = Buffer.byteLength(json)
    if (size > Limit.RowBytes * MAX_SIZE_RATIO) throw tooLarge()
    const at = this.length
    if (at + size / 4 > this.limit) this.resize(at, 2 * at + Math.ceil(size / 4) + SPARE_WORDS)
    const bytes = Buffer.from(this.words.buffer, (at + 2) * 4, size)
    if (typeof json === 'string') bytes.write(json)
    else bytes.set(json)
    const length = addon().compactJson(bytes)
    if (typeof length === 'string') throw refusal('InvalidArgument', `json ${length}. Pass the text of one object.`)
    if (length > Limit.RowBytes) throw tooLarge()
    this.words[at] = Tag.Json
    this.words[at + 1] = length
    this.length = at + 2 + Math.ceil(length / 4)
    this.impliedBytes += length >> 1
  }

  endAppend(start: string | undefined, end: string | undefined): void {
    this.rowStartBytes = this.textBytes
    let at = this.word(Tag.EndOfAppend, this.reserve(this.length))
    at = start === undefined ? this.word(Tag.Null, at) : this.string(Tag.String, start, at)
    if (end === start) this.length = this.word(Tag.SameOffset, at)
    else this.length = end === undefined ? this.word(Tag.Null, at) : this.string(Tag.String, end, at)
  }

  /** Whether all that was written since `startAppend` passes the limit on one row. */
  get appendExceedsRowLimit(): boolean {
    return this.exceedsRowLimit(this.append.start, this.saved.text.length, this.append.textBytes)
  }

  /** Whether the rows from this position on pass 15 MiB. Only large rows are measured. */
  private exceedsRowLimit(words: number, characters: number, textBytes: number): boolean {
    return (
      (this.textBytes - textBytes) * MAX_SIZE_RATIO > Limit.RowBytes && this.measure(words, characters) > Limit.RowBytes
    )
  }

  /** The rows' keys may have been named in an earlier chunk, so an empty row that names them all goes first. */
  private measure(words: number, characters: number): number {
    const copy = new ChunkWriter()
    let at = copy.word(Tag.Object, 0)
    for (const { bits, name } of this.keys.all) at = copy.string(Tag.Key | bits, name, copy.reserve(at))
    at = copy.word(Tag.End, at)
    copy.length = at + this.length - words
    copy.resize(at, copy.length)
    copy.words.set(this.words.subarray(words, this.length), at)
    copy.text += this.text.slice(characters)
    return addon().measure(...copy.chunk) - '{}\n\n'.length
  }

  private rowFields(row: unknown): object {
    const fields = typeof row === 'object' && row !== null ? simplify(row, '', this.binaryFormat) : row
    if (types.isPromise(row)) throw new BadValue('is a Promise. Await it first')
    if (typeof fields === 'object' && fields !== null && !Array.isArray(fields) && !(fields instanceof RawJson)) {
      return fields
    }
    throw new BadValue(`must be an object with a key per column, not ${kindOf(fields)}`)
  }

  private object(object: object, at: number, depth: number, parent: Key): number {
    if (depth > Limit.Depth) throw tooDeep()
    const keys = this.keys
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
        const value = (object as Record<string, unknown>)[name]
        if (key.name !== name) {
          key = keys.find(name, parent)
          if (previous === undefined) parent.firstChild = key
          else previous.next = key
        }
        at = this.reserve(at)
        if (key.definedIn !== keys.period) at = this.defineKey(key, name, at)
        else keyBytes += name.length + 4

        if (typeof value === 'string') at = this.string(Tag.String | key.bits, value, at)
        else if (typeof value === 'number') at = this.number(key.bits, value, at)
        else at = this.other(value, name, at, depth, key)
        previous = key
        key = key.next
      }
    } catch (thrown) {
      throw BadValue.within(thrown, object, name)
    }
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
    const value = isObject ? simplify(given as object, place, this.binaryFormat) : given
    if (typeof value === 'string') return this.string(Tag.String | key.bits, value, at)
    if (typeof value === 'number') return this.number(key.bits, value, at)
    if (typeof value === 'bigint') return this.string(Tag.Literal | key.bits, value.toString(), at)
    if (typeof value === 'boolean' || value === null) return this.other(value, place, at, depth, key)
    // JSON leaves the rest out of an object, and writes null for it in an array.
    if (typeof value !== 'object') return typeof place === 'number' ? this.word(Tag.Null, at) : at
    if (value instanceof RawJson) return this.string(Tag.Literal | key.bits, value.text, at)
    return Array.isArray(value) ? this.array(value, at, depth + 1, key) : this.object(value, at, depth + 1, key)
  }

  private number(keyBits: number, value: number, at: number): number {
    if ((value | 0) === value) return this.word(value, this.word(Tag.Int32 | keyBits, at))
    this.words[at] = Tag.Double | keyBits
    this.view.setFloat64(at * 4 + 4, value, true)
    return at + 3
  }

  private string(head: number, text: string, at: number): number {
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

  private word(word: number, at: number): number {
    this.words[at] = word
    return at + 1
  }

  private reserve(at: number): number {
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

  private resize(usedWords: number, words: number): void {
    const used = this.words.subarray(0, usedWords)
    this.words = new Int32Array(words)
    this.words.set(used)
    this.view = new DataView(this.words.buffer)
    this.limit = words - SPARE_WORDS
  }
}

function isPlain(value: unknown): value is object {
  return typeof value === 'object' && value !== null && value.constructor === Object && !hasToJson(value)
}

/** An object with ids for keys has a shape of its own, and V8 would build a cache for each one that `isPlain` reads. */
function isPlainOfNewShape(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false
  return Reflect.get(value, 'constructor') === Object && typeof Reflect.get(value, 'toJSON') !== 'function'
}

function hasToJson(value: object): boolean {
  return typeof (value as { toJSON?: unknown }).toJSON === 'function'
}

function tooDeep(): BadValue {
  return new BadValue(`is nested more than ${Limit.Depth} levels deep. Flatten it`)
}
