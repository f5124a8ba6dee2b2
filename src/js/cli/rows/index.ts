import { describeError } from '../common'
import { shown } from '../output'
import { readBlocks } from './blocks'
import { PARQUET_CAUSES } from './causes'
import { openCsv } from './csv'
import { headOf, markedEncoding, toUtf8 } from './decode'
import { checkBinaryFormat, isNamedAsCsv, isNamedAsJson, isParquet, startsWithBracket, textFormatOf } from './formats'
import { explainFileError, type Input } from './input'
import { openJson } from './json'
import { openParquet } from './parquet'
import { type ReadOptions, type Source, Unsettled } from './source'
import { compressionOf, unpack, unzstd } from './unpack'

/** This is enough to tell a format. */
const HEAD_BYTES = 64 * 1024
/** Spark, Hive and DuckDB divide a table among folders such as `year=2026`. */
const PARTITION = /(?:^|[/\\])([^/\\=]+)=[^/\\]*(?=[/\\])/g

/**
 * Tells the format by the content, and reads a CSV file through once to settle how it is meant. It throws if the file
 * cannot be read or is in another format, and throws `Unsettled` if reading it would take a guess.
 */
export async function openSource(input: Input, options: ReadOptions): Promise<Source> {
  const isCalledCsv = isNamedAsCsv(input.path) || options.separator !== undefined
  const peek = () => unpack(input.pieces(undefined, true))
  const isEnough = (head: string) =>
    head.length >= HEAD_BYTES || (head.length >= 4 && startsWithBracket(head.replace(/^\xff\xfe|^\xfe\xff|\0/g, '')))

  const stored = await headOf(peek(), isEnough)
  if (isParquet(stored.bytes)) return parquetSource(input, options)
  checkBinaryFormat(stored.bytes)
  const encoding = markedEncoding(stored.bytes)
  const { bytes, isWhole } = encoding?.startsWith('utf-16') ? await headOf(toUtf8(peek(), encoding), isEnough) : stored
  const isJson = textFormatOf(bytes.slice(0, HEAD_BYTES), isWhole, isCalledCsv) === 'json'
  // A failed download or a log has commas too.
  if (isJson || (isNamedAsJson(input.path) && !isCalledCsv)) return openJson(input, encoding, options)
  return openCsv(input, encoding, isCalledCsv, options)
}

async function parquetSource(input: Input, options: ReadOptions): Promise<Source> {
  await input.pin()
  const compression = compressionOf(await input.read(0, 4))
  if (compression) throw new Error(`This is a Parquet file within ${compression}. Unpack it first.`)
  const wantsBytes = (column: string) => options.declaredKind(column) === 'binary'
  const open = () => openParquet(input, { wantsBytes, unzstd })
  // A footer may be large, so it is not kept while the file waits for its turn.
  const { types } = await open()
  const columns = [...types.keys()].map((column) => column.toLowerCase())
  for (const [, column = ''] of input.path.matchAll(PARTITION)) {
    if (columns.includes(column.toLowerCase())) continue
    const fix = "To keep it, write it into the files, as DuckDB's WRITE_PARTITION_COLUMNS does."
    options.note(`The column ${shown(column)} is only in the name of its folder, and is not sent. ${fix}`)
  }
  return {
    types,
    checkForDamage: async () => (await open()).checkPages(),
    async *blocks(onBytes) {
      const file = await open()
      const format = { type: 'json', rowsAt: null, isLive: false } as const
      for await (const block of readBlocks(file.lines(), format, options.keepsRefused, PARQUET_CAUSES)) {
        onBytes?.((input.size * block.lines.length) / file.rowCount)
        yield block
      }
    },
  }
}

/** What an error from reading says about the file. A line of `null` means all of it. */
export function problemsOf(error: unknown): { line: number | null; message: string }[] {
  return error instanceof Unsettled
    ? error.problems
    : [{ line: null, message: explainFileError(error) ?? describeError(error) }]
}
