import { createHash } from 'node:crypto'
import { describeError } from '../common'
import { readBlocks } from './blocks'
import { openCsv } from './csv'
import { headOf, markedEncoding, toUtf8 } from './decode'
import { checkBinaryFormat, isNamedAsCsv, isParquet, startsWithBracket, textFormatOf } from './formats'
import { explainFileError, type Input } from './input'
import { openJson } from './json'
import { openParquet } from './parquet'
import { type ReadOptions, type Source, Unsettled } from './source'
import { compressionOf, unpack, unzstd } from './unpack'

/** This is enough to tell a format. */
const HEAD_BYTES = 64 * 1024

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
  return isJson ? openJson(input, encoding, options) : openCsv(input, encoding, isCalledCsv, options)
}

async function parquetSource(input: Input, options: ReadOptions): Promise<Source> {
  await input.pin()
  const compression = compressionOf(await input.read(0, 4))
  if (compression) throw new Error(`This is a Parquet file within ${compression}. Unpack it first.`)
  const wantsBytes = (column: string) => options.declaredKind(column) === 'binary'
  const open = () => openParquet(input, { wantsBytes, unzstd })
  // A footer may be large, so it is not kept while the file waits for its turn.
  const { types } = await open()
  return {
    types,
    async *blocks(onBytes) {
      const file = await open()
      const format = { type: 'json', rowsAt: null, isLive: false } as const
      for await (const block of readBlocks(file.lines(), format, options.keepsRefused)) {
        onBytes?.((input.size * block.lines.length) / file.rowCount)
        yield block
      }
    },
  }
}

/** It is the same for a file and for that file compressed. It throws if the compressed data is damaged. */
export async function digestOf(input: Input): Promise<string> {
  await input.pin()
  const hash = createHash('sha256')
  for await (const piece of unpack(input.pieces())) hash.update(piece)
  return hash.digest('hex')
}

/** What an error from reading says about the file. A line of `null` means all of it. */
export function problemsOf(error: unknown): { line: number | null; message: string }[] {
  return error instanceof Unsettled
    ? error.problems
    : [{ line: null, message: explainFileError(error) ?? describeError(error) }]
}
