// Reads a Parquet file as NDJSON, with every value exact.
import type { CompressionCodec } from 'hyparquet'
import { assembler } from './assemble'
import { type Decompress, loadCodec } from './codecs'
import { Cursor } from './cursor'
import { check, damaged } from './errors'
import { type ParquetSource, readFooter } from './footer'
import { loadLibrary } from './library'
import { Output } from './output'
import { PageReader } from './pages'
import { type Leaf, leavesOf, readSchema, type Shape, snowflakeType } from './schema'

export type { ParquetSource }

export interface ParquetOptions {
  /** Whether a top-level binary column is wanted as {"type":"Buffer","data":[...]} and not as base64 text. */
  wantsBytes(column: string): boolean
  unzstd(bytes: Uint8Array): Uint8Array
}

export interface ParquetFile {
  /** The Snowflake type of each top-level column, as DDL that defineTable takes, in the file's order. */
  types: Map<string, string>
  rowCount: number
  /** NDJSON: exactly one line for each row, in order, in pieces of whole lines of roughly 100 kB. */
  lines(): AsyncGenerator<Buffer>
  /** Reads every page, and throws if one is damaged. It builds no rows. */
  checkPages(): Promise<void>
}

const PIECE_BYTES = 100_000
const NEWLINE = 0x0a

async function* groupLines(row: Shape, cursors: Map<Leaf, Cursor>, rowCount: number): AsyncGenerator<Buffer> {
  const output = new Output()
  const writeRow = assembler(row, cursors, output)
  let done = 0
  let loaded = 0
  while (done < rowCount) {
    if (done === loaded) {
      loaded = rowCount
      for (const cursor of cursors.values()) loaded = Math.min(loaded, await cursor.load())
    }
    for (; done < loaded && output.length < PIECE_BYTES; done++) {
      writeRow()
      output.byte(NEWLINE)
    }
    for (const cursor of cursors.values()) cursor.checkAtRow(done)
    if (output.length >= PIECE_BYTES) yield output.cut()
  }
  for (const cursor of cursors.values()) cursor.checkAtEnd()
  if (output.length > 0) yield output.cut()
}

export async function openParquet(source: ParquetSource, options: ParquetOptions): Promise<ParquetFile> {
  const library = await loadLibrary()
  const { schema, writer, rowCount, groups } = await readFooter(source, library)
  const fields = readSchema(schema, (column) => options.wantsBytes(column), writer)
  const row: Shape = { kind: 'struct', fields }
  const leaves = leavesOf(row)

  // What the footer gives away is refused before any row is sent.
  const codecs = new Map<CompressionCodec, Decompress>()
  for (const { chunks } of groups) {
    if (chunks.length !== leaves.length || chunks.some(({ physical }, at) => physical !== leaves[at]?.element.type)) {
      throw damaged('a row group does not have the columns of the schema')
    }
    for (const { codec } of chunks) {
      if (!codecs.has(codec)) codecs.set(codec, await loadCodec(codec, library, (bytes) => options.unzstd(bytes)))
    }
  }

  function* readers(): Generator<[rows: number, PageReader[]]> {
    for (const [index, group] of groups.entries()) {
      const pages = group.chunks.map((chunk, at) => {
        const leaf = leaves[at]
        const decompress = codecs.get(chunk.codec)
        check(leaf && decompress)
        return new PageReader(leaf, chunk, { source, library, decompress, group: index + 1 })
      })
      yield [group.rowCount, pages]
    }
  }

  async function* lines(): AsyncGenerator<Buffer> {
    for (const [rows, columns] of readers())
      yield* groupLines(row, new Map(columns.map((pages) => [pages.leaf, new Cursor(pages)])), rows)
  }

  async function checkPages(): Promise<void> {
    for (const [, columns] of readers()) {
      // A reader keeps its dictionary, so each is let go once it is read.
      for (let pages = columns.shift(); pages; pages = columns.shift()) while (pages.entriesLeft > 0) await pages.next()
    }
  }

  const types = new Map([...fields].map(([name, shape]) => [name, snowflakeType(shape)]))
  return { types, rowCount, lines, checkPages }
}
