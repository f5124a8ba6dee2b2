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

  async function* lines(): AsyncGenerator<Buffer> {
    for (const [index, group] of groups.entries()) {
      const cursors = group.chunks.map((chunk, at): [Leaf, Cursor] => {
        const leaf = leaves[at]
        const decompress = codecs.get(chunk.codec)
        check(leaf && decompress)
        return [leaf, new Cursor(new PageReader(leaf, chunk, { source, library, decompress, group: index + 1 }))]
      })
      yield* groupLines(row, new Map(cursors), group.rowCount)
    }
  }

  return { types: new Map([...fields].map(([name, shape]) => [name, snowflakeType(shape)])), rowCount, lines }
}
