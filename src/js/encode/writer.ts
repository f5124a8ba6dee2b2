import { types } from 'node:util'
import { kindOf, refusal } from '../errors'
import { addon, type Chunk } from '../native/addon'
import { BadValue } from './bad-value'
import { Limit, Tag, Word } from './format'
import { compact, membersOf } from './json-row'
import type { KeyCache } from './keys'
import { RowCheck } from './row-check'
import type { RowRules } from './rules'
import { TOO_LARGE } from './size'
import { fieldsOfRow, isPlain } from './special'
import { SPARE_WORDS, ValueWriter } from './values'

const KEPT_WORDS = 128 * 1024
/** The true size of a row is within this factor of `textBytes`, either way. */
const MAX_SIZE_RATIO = 6
/** V8 answers this without reading a string that it stores at one byte a character. */
const BEYOND_LATIN1 = /[\u0100-\uffff]/

/** Writes rows into a chunk. After a method throws, the caller rolls back. */
export class ChunkWriter extends ValueWriter {
  /** The slot of the channel that the last row was for. */
  private slot = 0
  private readonly saved = { length: 0, text: '', impliedBytes: 0, slot: 0 }
  private readonly append = { start: 0, textBytes: 0 }
  private readonly check = new RowCheck()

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
  startAppend(keys: KeyCache, rules: RowRules, slot: number): void {
    const { saved } = this
    saved.length = this.length
    saved.text = this.text
    saved.impliedBytes = this.impliedBytes
    saved.slot = this.slot
    if (slot !== this.slot) this.length = this.word(Tag.Channel | (slot << Word.KeyShift), this.length)
    this.slot = slot
    this.keys = keys
    this.rules = rules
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
    try {
      this.row(isPlain(row) ? (row as object) : fieldsOfRow(row, this.rules.binaryFormat))
    } catch (thrown) {
      throw this.refusalOf(thrown, index < 0 ? 'row' : `rows[${index}]`)
    }
  }

  writeJson(json: unknown, rowName = 'json'): void {
    if (typeof json !== 'string' && !types.isUint8Array(json)) {
      throw refusal('InvalidArgument', `json must be a string or a Uint8Array, not ${kindOf(json)}.`)
    }
    try {
      this.json(json)
    } catch (thrown) {
      throw this.refusalOf(thrown, rowName)
    }
  }

  private refusalOf(thrown: unknown, rowName: string): Error {
    const [bad, { schema }] = [BadValue.from(thrown), this.rules]
    this.losses.all.length = 0
    return bad.toError(rowName, schema && bad.key !== undefined ? (schema.find(bad.key)?.name ?? bad.key) : undefined)
  }

  private row(fields: object): void {
    const { length: start, rules, losses } = this
    const characters = this.text.length
    const check = rules.schema && this.check.start(rules.schema)
    this.rowStartBytes = this.textBytes
    this.longArrayBytes = 0
    this.length = this.object(fields, this.reserve(start), 1, this.keys.root, check)
    if (check?.isComplete === false) throw check.missingFrom(fields)[0]
    if (this.exceedsRowLimit(start, characters, this.rowStartBytes)) throw new BadValue(TOO_LARGE)
    if (losses.all.length > 0) for (const loss of losses.all.splice(0)) rules.warnOnce(loss)
  }

  private json(json: string | Uint8Array): void {
    const size = Buffer.byteLength(json)
    if (size > Limit.RowBytes * MAX_SIZE_RATIO) throw new BadValue(TOO_LARGE)
    const bytes = this.roomForBytes(size)
    if (typeof json === 'string') bytes.write(json)
    else bytes.set(json)
    const length = compact(bytes)
    if (length > Limit.RowBytes) throw new BadValue(TOO_LARGE)
    if (this.rules.schema) {
      this.row(membersOf(bytes.toString('utf8', 0, length)))
      return
    }
    this.endBytes(Tag.Json, length)
  }

  /** Like `writeJson` for each of many small rows, in one native call. A refusal does not say which row is bad. */
  writeJsonLines(rows: readonly Uint8Array[]): void {
    if (this.rules.schema) {
      for (const row of rows) this.writeJson(row)
      return
    }
    const lengths = new Uint32Array(rows.length)
    const bytes = this.roomForBytes(rows.reduce((sum, row) => sum + row.length + 1, 0))
    for (let index = 0, at = 0; index < rows.length; index++) {
      const row = rows[index] as Uint8Array
      bytes.set(row, at)
      lengths[index] = row.length
      at += row.length + 1
    }
    const length = addon().compactJsonLines(bytes, lengths)
    if (length === null) throw refusal('InvalidArgument', 'One of the rows is not the JSON of an object.')
    this.endBytes(Tag.Lines, length)
  }

  /** For NDJSON that Rust's reader has checked. It is not checked again, even for a declared table. */
  writeLines(text: Uint8Array): void {
    this.roomForBytes(text.length).set(text)
    this.endBytes(Tag.Lines, text.length)
  }

  private roomForBytes(size: number): Buffer {
    const at = this.length
    if (at + size / 4 > this.limit) this.resize(at, 2 * at + Math.ceil(size / 4) + SPARE_WORDS)
    return Buffer.from(this.words.buffer, (at + 2) * 4, size)
  }

  private endBytes(tag: Tag.Json | Tag.Lines, length: number): void {
    const at = this.length
    this.words[at] = tag
    this.words[at + 1] = length
    this.length = at + 2 + Math.ceil(length / 4)
    this.impliedBytes += length >> 1
  }

  endAppend(start: string | undefined, end: string | undefined, mayJoin = false): void {
    this.rowStartBytes = this.textBytes
    let at = this.word(Tag.EndOfAppend | (mayJoin ? Word.MayJoin : 0), this.reserve(this.length))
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
}
