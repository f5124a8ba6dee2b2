// Where `send` puts rows: the Elastic channel, a Named channel for each file, or nowhere.
import type { Input } from '../rows/input'
import type { Block } from '../rows/source'
import type { Position } from './position'
import type { Rejections } from './rejections'

/** How far an earlier run got with a file. */
export interface Resumption extends Position {
  /** How many rows it sent up to there. */
  rows: number
}

/** One file on its way. */
export interface Load {
  readonly earlier?: Resumption
  /** It waits while the buffer is full. `end` is the place after the block's last row. */
  append(block: Block, end: Position): Promise<void> | undefined
  /** It reports its own failures. */
  finish(): Promise<void>
}

export interface Destination {
  readonly filesAtOnce: number
  /** It gives nothing for a file that is to be passed over. */
  open(input: Input): Promise<Load | undefined>
  /** Waits for the last rows. */
  finish(): Promise<void>
  countRejections(waitSeconds: number): Promise<Rejections>
  /** What the summary and the JSON report say besides the counts. */
  describe(): { lines: string[]; fields: object }
}
