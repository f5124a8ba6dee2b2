// Where `send` puts rows: the Elastic channel, a Named channel for each file, or nowhere.
import type { Input } from '../rows/input'
import type { Block, Source } from '../rows/source'
import type { Resumption } from './position'
import type { Rejections } from './rejections'

/** One file on its way. */
export interface Load {
  /** How far an earlier run got with the file. */
  readonly earlier?: Resumption
  /** What to tell the user if the file fails after some of its rows. */
  readonly afterFault?: string
  /** It waits while the buffer is full. `end` is the state after the block, which may have no rows left. */
  append(block: Block, end: Resumption): Promise<void> | undefined
  /** It reports its own failures. */
  finish(): Promise<void>
}

export interface Destination {
  readonly filesAtOnce: number
  /** It gives nothing for a file that is to be passed over. */
  open(input: Input, source: Source): Promise<Load | undefined>
  /** Waits for the last rows. */
  finish(): Promise<void>
  countRejections(waitSeconds: number): Promise<Rejections>
  /** What the summary and the JSON report say besides the counts. */
  describe(): { lines: string[]; fields: object }
}
