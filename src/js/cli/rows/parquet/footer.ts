import type { ColumnChunk, CompressionCodec, FileMetaData, ParquetType, SchemaTree } from 'hyparquet'
import { check, damaged, encrypted } from './errors'
import type { Library } from './library'

export interface ParquetSource {
  size: number
  /** Each read gives a fresh buffer. */
  read(start: number, end: number): Promise<Buffer>
}

/** One column of one row group. `entries` counts its values, nulls and empty lists. */
export interface Chunk {
  start: number
  end: number
  entries: number
  codec: CompressionCodec
  physical: ParquetType
}

export interface RowGroup {
  rowCount: number
  chunks: Chunk[]
}

export interface Footer {
  schema: SchemaTree
  writer: string
  rowCount: number
  groups: RowGroup[]
}

const MAGIC_BYTES = 4
/** The footer's length, and then the magic. */
const TAIL_BYTES = 8
/** The end of one file and the start of the next. */
const JOINT = 'PAR1PAR1'
const SEARCHED_BYTES = 2 ** 20

const cutShort = () =>
  new Error(
    'The Parquet file has no footer, so it is truncated or still being written. ' +
      'Wait for its writer to finish, or copy it again.',
  )

function count(value: bigint): number {
  check(typeof value === 'bigint' && value >= 0 && value <= Number.MAX_SAFE_INTEGER)
  return Number(value)
}

function toChunk({ meta_data: column }: ColumnChunk, dataEnd: number): Chunk {
  check(column)
  // Some writers give 0 for a dictionary that is absent.
  const start = count(column.dictionary_page_offset || column.data_page_offset)
  const end = start + count(column.total_compressed_size)
  check(end <= dataEnd)
  return { start, end, entries: count(column.num_values), codec: column.codec, physical: column.type }
}

function parsing<T>(parse: () => T): T {
  try {
    return parse()
  } catch {
    throw damaged('its footer cannot be read, or does not fit its data')
  }
}

function refuseUnreadable({ row_groups: groups }: FileMetaData): void {
  const chunks = groups.flatMap((group) => group.columns)
  if (chunks.some((chunk) => chunk.crypto_metadata)) throw encrypted()
  if (chunks.some((chunk) => chunk.file_path)) {
    throw new Error('The Parquet file is only a summary of other files. Send the files that hold the rows.')
  }
}

/**
 * Of files that were joined, only the last one's footer is found, and it would be applied to the first one's data. The
 * last file then starts within as many bytes as that footer leaves unexplained.
 */
async function refuseJoined(source: ParquetSource, unexplainedBytes: number): Promise<void> {
  for (let start = 0; start < unexplainedBytes; start += SEARCHED_BYTES) {
    const bytes = await source.read(start, Math.min(start + SEARCHED_BYTES, unexplainedBytes) + JOINT.length)
    if (bytes.includes(JOINT)) throw new Error('This holds several Parquet files, one after another. Name each file.')
  }
}

/** Keeps only what reading needs, because statistics make up most of a footer. */
export async function readFooter(source: ParquetSource, library: Library): Promise<Footer> {
  if (source.size < MAGIC_BYTES + TAIL_BYTES) throw cutShort()
  const tail = await source.read(source.size - TAIL_BYTES, source.size)
  const magic = tail.toString('latin1', TAIL_BYTES - MAGIC_BYTES)
  if (magic === 'PARE') throw encrypted()
  if (magic !== 'PAR1') throw cutShort()
  const dataEnd = source.size - TAIL_BYTES - tail.readUInt32LE(0)
  if (dataEnd < MAGIC_BYTES) throw damaged('its footer is longer than the file')

  const bytes = await source.read(dataEnd, source.size)
  const metadata = parsing(() => library.parquetMetadata(bytes, { geoparquet: false }))
  refuseUnreadable(metadata)
  const footer = parsing(() => {
    const schema = library.parquetSchema(metadata)
    check(schema.count === metadata.schema.length && metadata.schema.every(({ name }) => typeof name === 'string'))
    const groups = metadata.row_groups.map((group) => ({
      rowCount: count(group.num_rows),
      chunks: group.columns.map((chunk) => toChunk(chunk, dataEnd)),
    }))
    return { schema, writer: metadata.created_by ?? '', rowCount: count(metadata.num_rows), groups }
  })
  const total = footer.groups.reduce((sum, group) => sum + group.rowCount, 0)
  if (total !== footer.rowCount) throw damaged("its row groups do not add up to the footer's row count")
  const ends = footer.groups.flatMap(({ chunks }) => chunks.map(({ end }) => end))
  await refuseJoined(source, dataEnd - ends.reduce((last, end) => Math.max(last, end), MAGIC_BYTES))
  return footer
}
