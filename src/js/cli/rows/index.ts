import { createReadStream } from 'node:fs'
import { addAbortSignal } from 'node:stream'
import { DamagedGzip, decode } from './decode'
import { type RowOrProblem, Splitter } from './splitter'

export type { RowOrProblem } from './splitter'

export const STANDARD_INPUT = '-'

export interface ReadOptions {
  /** Hears the size of each piece of the file as stored, so before it is unzipped. */
  onBytes?: (bytes: number) => void
  /** Makes the reader throw, even while it waits for input. */
  signal?: AbortSignal
}

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'There is no such file. Check the path.',
  EISDIR: 'This is a folder. Name the files in it.',
  EACCES: 'You may not read this file. Check its permissions.',
}

export const nameOfInput = (path: string) => (path === STANDARD_INPUT ? '<stdin>' : path)

/**
 * Reads NDJSON, concatenated objects or JSON arrays, plain or gzipped, in constant memory. Each `json` is one valid
 * object, spelled as in the file. A problem never quotes the input. Throws, with a message that names the file, if
 * the file cannot be read or is in another format.
 */
export async function* readRows(path: string, { onBytes, signal }: ReadOptions = {}): AsyncGenerator<RowOrProblem> {
  const splitter = new Splitter()
  const source = path === STANDARD_INPUT ? process.stdin : createReadStream(path)
  if (signal) addAbortSignal(signal, source)
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const bytes of source) {
      onBytes?.(bytes.length)
      yield bytes
    }
  }

  let damage: DamagedGzip | undefined
  try {
    for await (const text of decode(counted())) for (const item of splitter.push(text)) yield item
  } catch (error) {
    if (error instanceof DamagedGzip) damage = error
    else throw new Error(`${nameOfInput(path)}: ${explain(error as NodeJS.ErrnoException)}`, { cause: error })
  } finally {
    source.destroy()
  }
  yield* splitter.end()
  if (damage) yield { line: splitter.line, problem: damage.message }
}

const explain = (error: NodeJS.ErrnoException) => FILE_PROBLEMS[error.code ?? ''] ?? error.message
