// Reads one column of one row group a page at a time, so that memory follows the size of a page.
import * as zlib from 'node:zlib'
import type { Encoding, PageHeader } from 'hyparquet'
import type { Decompress } from './codecs'
import { check, damaged, refused } from './errors'
import type { Chunk, ParquetSource } from './footer'
import { type Library, readerOf } from './library'
import { readRuns, splitRuns } from './runs'
import type { Leaf } from './schema'
import { ENCODINGS, NO_DICTIONARY, readDictionary, readValues, type WriteValue } from './values'

/** Levels are empty where the column has none, and then count as 0. */
export interface Page {
  entries: number
  rowStarts: number
  definitions: Uint8Array
  repetitions: Uint8Array
  writeNext: WriteValue
}

export interface ChunkContext {
  source: ParquetSource
  library: Library
  decompress: Decompress
  /** Counted from 1. */
  group: number
}

/** Enough for the next header, and for several small pages. */
const READ_AHEAD_BYTES = 32 * 1024
const NO_BYTES: Buffer = Buffer.alloc(0)

function readLevels(runs: Buffer, highest: number, entries: number): Uint8Array {
  return highest === 0 ? NO_BYTES : readRuns(runs, 32 - Math.clz32(highest), new Uint8Array(entries))
}

function countOf(level: number, levels: Uint8Array, entries: number): number {
  if (levels.length === 0) return entries
  let count = 0
  for (let index = 0; index < levels.length; index++) if (levels[index] === level) count++
  return count
}

export class PageReader {
  /** The entries of the pages that are not read yet. */
  entriesLeft: number
  #position: number
  #ahead = NO_BYTES
  #dictionary = NO_DICTIONARY

  constructor(
    readonly leaf: Leaf,
    private readonly chunk: Chunk,
    private readonly context: ChunkContext,
  ) {
    this.entriesLeft = chunk.entries
    this.#position = chunk.start
  }

  damaged(cause = 'cannot be decoded'): Error {
    return damaged(`column ${JSON.stringify(this.leaf.path)} of row group ${this.context.group} ${cause}`)
  }

  async next(): Promise<Page> {
    for (;;) {
      const header = await this.#readHeader()
      const bytes = await this.#take(header.compressed_page_size)
      // Node has crc32 from 20.15.
      if (typeof header.crc === 'number' && zlib.crc32 && zlib.crc32(bytes) !== header.crc >>> 0) {
        throw this.damaged('fails its checksum')
      }
      this.#refuseUnknownEncoding(header)
      try {
        const page = this.#decode(header, bytes)
        if (page?.entries) return page
      } catch {
        throw this.damaged()
      }
    }
  }

  async #peek(length: number): Promise<Buffer> {
    if (this.#ahead.length < Math.min(length, this.chunk.end - this.#position)) {
      const end = Math.min(this.#position + length + READ_AHEAD_BYTES, this.chunk.end)
      this.#ahead = await this.context.source.read(this.#position, end)
    }
    return this.#ahead
  }

  async #take(length: number): Promise<Buffer> {
    if (!(Number.isInteger(length) && length >= 0)) throw this.damaged()
    const bytes = await this.#peek(length)
    if (bytes.length < length) throw this.damaged('ends early')
    this.#ahead = bytes.subarray(length)
    this.#position += length
    return bytes.subarray(0, length)
  }

  /** Only parsing tells how long a header is, and its statistics can make it long. */
  async #readHeader(): Promise<PageHeader> {
    for (let length = 256; ; length *= 16) {
      const reader = readerOf(await this.#peek(length))
      let header: PageHeader
      try {
        header = this.context.library.parquetHeader(reader)
      } catch {
        if (length >= this.chunk.end - this.#position) throw this.damaged()
        continue
      }
      await this.#take(reader.offset)
      return header
    }
  }

  #refuseUnknownEncoding({ data_page_header: first, data_page_header_v2: second }: PageHeader): void {
    const refuse = (encoding: Encoding | undefined) => {
      const cause = `has ${encoding ? `the ${encoding}` : 'an unknown'} encoding, which snowfeed cannot read`
      throw refused(this.leaf.path, cause, 'Export the file again, with the default encodings')
    }
    const page = first ?? second
    if (page && !ENCODINGS.has(page.encoding)) refuse(page.encoding)
    // Writers name any encoding for levels that a column does not have.
    if (first && this.leaf.definition && first.definition_level_encoding !== 'RLE') {
      refuse(first.definition_level_encoding)
    }
    if (first && this.leaf.repetition && first.repetition_level_encoding !== 'RLE') {
      refuse(first.repetition_level_encoding)
    }
  }

  #decode(header: PageHeader, bytes: Buffer): Page | undefined {
    const { leaf } = this
    const { decompress, library } = this.context
    const { type, uncompressed_page_size: size, data_page_header: first, data_page_header_v2: second } = header
    if (type === 'INDEX_PAGE') return undefined
    if (type === 'DICTIONARY_PAGE') {
      check(header.dictionary_page_header)
      const count = header.dictionary_page_header.num_values
      this.#dictionary = readDictionary(decompress(bytes, size), count, leaf, library)
      return undefined
    }
    if (type === 'DATA_PAGE' && first) {
      const whole = decompress(bytes, size)
      const [repetitions, rest] = leaf.repetition ? splitRuns(whole) : [NO_BYTES, whole]
      const [definitions, values] = leaf.definition ? splitRuns(rest) : [NO_BYTES, rest]
      return this.#toPage(first, repetitions, definitions, values)
    }
    // The second version leaves its levels uncompressed.
    check(type === 'DATA_PAGE_V2' && second)
    const middle = second.repetition_levels_byte_length
    const end = middle + second.definition_levels_byte_length
    check(middle >= 0 && middle <= end && end <= bytes.length)
    const values = second.is_compressed ? decompress(bytes.subarray(end), size - end) : bytes.subarray(end)
    return this.#toPage(second, bytes.subarray(0, middle), bytes.subarray(middle, end), values)
  }

  #toPage(
    { num_values: entries, encoding }: { num_values: number; encoding: Encoding },
    repetitionRuns: Buffer,
    definitionRuns: Buffer,
    bytes: Buffer,
  ): Page {
    const { leaf } = this
    check(Number.isInteger(entries) && entries >= 0 && entries <= this.entriesLeft)
    this.entriesLeft -= entries
    const repetitions = readLevels(repetitionRuns, leaf.repetition, entries)
    const definitions = readLevels(definitionRuns, leaf.definition, entries)
    const count = countOf(leaf.definition, definitions, entries)
    const writeNext = readValues({ bytes, count, encoding }, leaf, this.#dictionary, this.context.library)
    return { entries, rowStarts: countOf(0, repetitions, entries), definitions, repetitions, writeNext }
  }
}
