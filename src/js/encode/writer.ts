import { types } from 'node:util'
import { kindOf, refusal } from '../errors'
import { addon } from '../native/addon'
import { BadValue } from './bad-value'
import * as format from './format'
import { type Key, KeyCache } from './keys'
import { type BinaryInputFormat, RawJson, simplify } from './special'

const INITIAL_BYTES = 4096
const KEPT_BYTES = 256 * 1024
/** Room for a key mark, a tag and any fixed-size value. */
const SLOT_BYTES = 16
/** Up to here, copying in a loop beats a call into Node. */
const MAX_LOOPED_STRING = 64
/** No value takes more than this many times its text in a chunk, or its chunk bytes as text. */
const MAX_SIZE_RATIO = 6
const TOO_LARGE = 'makes the row larger than 15 MiB. Store large content elsewhere and send a reference'

const hasOwn = Object.prototype.hasOwnProperty

/** The fast path of `Buffer.write`, without its argument checks. */
type Utf8Buffer = Buffer & { utf8Write(text: string, offset: number): number }

/**
 * Writes rows into a chunk. The position is passed and returned rather than kept in a field, so that it stays in a
 * register and a row that throws leaves `length` untouched.
 */
export class ChunkWriter {
  length = 0
  /** Text that the chunk does not hold: the names behind key ids. */
  private keyBytes = 0
  private bytes = Buffer.allocUnsafeSlow(INITIAL_BYTES) as Utf8Buffer
  private view = new DataView(this.bytes.buffer)
  private readonly keys = new KeyCache()

  constructor(private readonly binaryFormat: BinaryInputFormat) {}

  /** Close to the size of the chunk as text. Rust corrects the budget once it knows. */
  get textBytes(): number {
    return this.length + this.keyBytes
  }

  get chunk(): Uint8Array {
    return this.bytes.subarray(0, this.length)
  }

  clear(): void {
    this.truncate(0, 0)
    if (this.bytes.length > KEPT_BYTES) this.replaceBuffer(KEPT_BYTES)
  }

  /** Takes back whatever was written since `length` and `textBytes` had these values. */
  truncate(length: number, textBytes: number): void {
    this.length = length
    this.keyBytes = textBytes - length
    this.keys.startChunk()
  }

  /** `index` is the row's place in an `appendRows`, for messages. After a throw, the caller truncates. */
  writeRow(row: unknown, index = -1): void {
    const before = this.textBytes
    try {
      const fields = isPlain(row) ? row : this.rowFields(row)
      this.length = this.object(fields, this.reserve(this.length, SLOT_BYTES), 1, this.keys.root)
      if (this.exceedsRowLimit(before, 1)) throw new BadValue(TOO_LARGE)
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
    if (size >= format.MAX_ROW_BYTES * (MAX_SIZE_RATIO - 1)) throw tooLarge()
    const start = this.reserve(this.length, size + SLOT_BYTES) + 5
    if (typeof json === 'string') this.bytes.utf8Write(json, start)
    else this.bytes.set(json, start)
    const length = addon().compactJson(this.bytes.subarray(start, start + size))
    if (typeof length === 'string') throw refusal('InvalidArgument', `json ${length}. Pass the text of one object.`)
    if (length > format.MAX_ROW_BYTES) throw tooLarge()
    this.length = this.header(format.RAW, this.length, length)
  }

  endAppend(start: string | undefined, end: string | undefined): void {
    const offset = (token: string | undefined, at: number) =>
      this.value(token ?? null, this.reserve(at, SLOT_BYTES), 0, this.keys.root)
    let at = this.tag(format.END_OF_APPEND, this.length)
    at = offset(start, at)
    this.length = end === start ? this.tag(format.SAME_OFFSET, at) : offset(end, at)
  }

  private tag(tag: number, at: number): number {
    this.reserve(at, SLOT_BYTES)
    this.bytes[at] = tag
    return at + 1
  }

  /** Whether the last `rows` rows, begun when `textBytes` was `before`, pass 15 MiB. Only large rows are measured. */
  exceedsRowLimit(before: number, rows: number): boolean {
    if ((this.textBytes - before) * MAX_SIZE_RATIO <= format.MAX_ROW_BYTES) return false
    return addon().measureTail(this.chunk, rows) - 1 > format.MAX_ROW_BYTES
  }

  private rowFields(row: unknown): object {
    const fields = typeof row === 'object' && row !== null ? simplify(row, '', this.binaryFormat) : row
    if (types.isPromise(row)) throw new BadValue('is a Promise. Await it first')
    if (typeof fields === 'object' && fields !== null && !Array.isArray(fields) && !(fields instanceof RawJson)) {
      return fields
    }
    throw new BadValue(`must be an object with a key per column, not ${kindOf(fields)}`)
  }

  // Each method from here on may assume SLOT_BYTES of room at `at`.

  private object(object: object, at: number, depth: number, parent: Key): number {
    if (depth > format.MAX_DEPTH) throw tooDeep()
    const keys = this.keys
    let previous: Key | undefined
    let key = parent.firstChild
    let name = ''
    this.bytes[at++] = format.OBJECT
    try {
      // V8 reads fields straight from their slots in exactly this form of loop.
      for (name in object) {
        if (!hasOwn.call(object, name)) continue
        let value = (object as Record<string, unknown>)[name]
        if (typeof value !== 'string' && typeof value !== 'number') {
          value = this.prepare(value, name)
          if (value === undefined) continue
        }
        if (key.name !== name) {
          key = keys.find(name)
          if (previous === undefined) parent.firstChild = key
          else previous.next = key
        }
        at = this.reserve(at, SLOT_BYTES)
        if (key.definedIn === keys.chunk) {
          this.view.setUint16(at, key.id, true)
          at += 2
          this.keyBytes += name.length + 2
        } else {
          at = this.newKey(key, name, at)
        }
        at = this.value(value, at, depth, key)
        previous = key
        key = key.next
      }
    } catch (thrown) {
      throw BadValue.within(thrown, object, name)
    }
    this.reserve(at, SLOT_BYTES)
    this.view.setUint16(at, format.OBJECT_END, true)
    return at + 2
  }

  private newKey(key: Key, name: string, at: number): number {
    const isInline = key.id === format.INLINE_KEY
    if (!isInline) key.definedIn = this.keys.chunk
    this.view.setUint16(at, isInline ? key.id : key.id + format.DEFINE_KEY, true)
    return this.reserve(this.string(name, at + 2), SLOT_BYTES)
  }

  private array(array: readonly unknown[], at: number, depth: number, parent: Key): number {
    if (depth > format.MAX_DEPTH) throw tooDeep()
    let index = 0
    this.bytes[at++] = format.ARRAY
    try {
      for (const length = array.length; index < length; index++) {
        let value = array[index]
        if (typeof value !== 'string' && typeof value !== 'number') value = this.prepare(value, index) ?? null
        at = this.value(value, this.reserve(at, SLOT_BYTES), depth, parent)
      }
    } catch (thrown) {
      throw BadValue.within(thrown, array, index)
    }
    return this.tag(format.ARRAY_END, at)
  }

  /** Gives what `value` can write, or undefined for what JSON leaves out. */
  private prepare(value: unknown, key: string | number): unknown {
    if (typeof value === 'object' || typeof value === 'function') {
      if (value === null || isPlain(value)) return value
      if (Array.isArray(value) && !hasToJson(value)) return value
      value = simplify(value, key, this.binaryFormat)
    }
    return typeof value === 'function' || typeof value === 'symbol' ? undefined : value
  }

  private value(value: unknown, at: number, depth: number, key: Key): number {
    if (typeof value === 'string') return this.string(value, at)
    if (typeof value === 'number') return this.number(value, at)
    if (typeof value === 'boolean' || value === null) {
      this.bytes[at] = value === null ? format.NULL : value ? format.TRUE : format.FALSE
      return at + 1
    }
    if (typeof value === 'bigint') return this.long(format.RAW, value.toString(), at)
    if (Array.isArray(value)) return this.array(value, at, depth + 1, key)
    if (value instanceof RawJson) return this.long(format.RAW, value.text, at)
    return this.object(value as object, at, depth + 1, key)
  }

  private number(value: number, at: number): number {
    if ((value | 0) === value) {
      this.bytes[at] = format.INT32
      this.view.setInt32(at + 1, value, true)
      return at + 5
    }
    this.bytes[at] = format.DOUBLE
    this.view.setFloat64(at + 1, value, true)
    return at + 9
  }

  private string(text: string, at: number): number {
    const length = text.length
    if (length > MAX_LOOPED_STRING) return this.long(format.STRING, text, at)
    const start = this.reserve(at, length + 2) + 2
    const bytes = this.bytes
    let seen = 0
    for (let index = 0; index < length; index++) {
      const code = text.charCodeAt(index)
      seen |= code
      bytes[start + index] = code
    }
    if (seen > 0x7f) return this.long(format.STRING, text, at)
    bytes[at] = format.SHORT_STRING
    bytes[at + 1] = length
    return start + length
  }

  /** Node writes a lone surrogate as U+FFFD. */
  private long(tag: number, text: string, at: number): number {
    if (text.length > format.MAX_ROW_BYTES) throw new BadValue(TOO_LARGE)
    this.reserve(at, text.length * 3 + 5)
    return this.header(tag, at, this.bytes.utf8Write(text, at + 5))
  }

  private header(tag: number, at: number, length: number): number {
    this.bytes[at] = tag
    this.view.setUint32(at + 1, length, true)
    return at + 5 + length
  }

  private reserve(at: number, size: number): number {
    if (at + size > this.bytes.length) this.grow(at, size)
    return at
  }

  private grow(at: number, size: number): void {
    // Stops a huge row long before it has been written out.
    if (at - this.length > format.MAX_ROW_BYTES * MAX_SIZE_RATIO) throw new BadValue(TOO_LARGE)
    const written = this.bytes.subarray(0, at)
    this.replaceBuffer(Math.max(at + size + SLOT_BYTES, this.bytes.length * 2))
    this.bytes.set(written)
  }

  private replaceBuffer(size: number): void {
    this.bytes = Buffer.allocUnsafeSlow(size) as Utf8Buffer
    this.view = new DataView(this.bytes.buffer)
  }
}

function isPlain(value: unknown): value is object {
  return typeof value === 'object' && value !== null && value.constructor === Object && !hasToJson(value)
}

function hasToJson(value: object): boolean {
  return typeof (value as { toJSON?: unknown }).toJSON === 'function'
}

function tooDeep(): BadValue {
  return new BadValue(`is nested more than ${format.MAX_DEPTH} levels deep. Flatten it`)
}
