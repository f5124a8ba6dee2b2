// What every format gives to `send` and `init`.
import type { Kind } from '../../tables/column-type'
import type { ReadFlags } from './flags'

export interface Problem {
  /** It counts from 1, and is where the row starts. In a Parquet file it is the row's number. */
  line: number
  /** It never quotes the input. */
  message: string
  /** The refused row, as it stands in the file. */
  text?: Buffer
}

export interface Block {
  /** One valid object on each line, with every digit as in the file. */
  text: Buffer
  /** For each row, its line as a `Problem` counts them. */
  lines: Float64Array
  problems: Problem[]
}

export interface Source {
  /** It can be called once. `onBytes` hears how far it has got in the file as stored. */
  blocks(onBytes?: (bytes: number) => void): AsyncGenerator<Block>
  /** The header of a CSV file, without which a refused line means nothing. All values of such a file are text. */
  header?: string
  /** Each column's type in Snowflake, if the file declares it. */
  types?: Map<string, string>
  /** The path of the array that the rows are taken from. */
  rowsAt?: string
  /** Throws for damage that reading would find only after it has given rows. */
  checkForDamage?(): Promise<void>
}

export interface ReadOptions extends ReadFlags {
  /** The kind of a column whose type the user has declared. */
  declaredKind(column: string): Kind | undefined
  /** Hears what was made of the file. */
  note(text: string): void
  /** Whether a problem's `text` is wanted whole. */
  keepsRefused?: boolean
}

/** The file could be read in more than one way, or its columns cannot be told apart. */
export class Unsettled extends Error {
  constructor(readonly problems: Problem[]) {
    super(problems.map(({ message }) => message).join(' '))
  }
}

export const unsettled = (line: number, message: string) => new Unsettled([{ line, message }])

/** Gives each row of a block, without its newline. */
export function* rowsOf({ text }: Pick<Block, 'text'>): Generator<Buffer> {
  for (let start = 0; start < text.length; ) {
    const end = text.indexOf(0x0a, start)
    yield text.subarray(start, end)
    start = end + 1
  }
}

/** The rows from `start` up to `end`, without the problems. */
export function sliceOf({ text, lines }: Block, start: number, end = lines.length): Block {
  let [from, to] = [0, 0]
  for (let row = 0; row < end; row++) {
    to = text.indexOf(0x0a, to) + 1
    if (row < start) from = to
  }
  return { text: text.subarray(from, to), lines: lines.subarray(start, end), problems: [] }
}
