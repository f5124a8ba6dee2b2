import { count } from '../common'
import type { Input } from '../rows/input'
import type { Source } from '../rows/source'
import type { Contents } from './contents'
import type { Destination, Load } from './destination'
import { NO_REJECTIONS, type Rejections } from './rejections'

export class DryRun implements Destination {
  readonly filesAtOnce = 1
  #rows = 0

  /** With `contents`, it passes over the files that `--exactly-once` would. */
  constructor(private readonly contents: Contents | undefined) {}

  async open(input: Input, source: Source): Promise<Load | undefined> {
    if ((await this.contents?.add(input, source))?.sameAs !== undefined) return undefined
    return {
      append: ({ lines }) => {
        this.#rows += lines.length
        return undefined
      },
      finish: () => this.finish(),
    }
  }

  async finish(): Promise<void> {}

  async countRejections(): Promise<Rejections> {
    return NO_REJECTIONS
  }

  describe() {
    return {
      lines: [`${count(this.#rows, 'row')} would be sent. This dry run sent none.`],
      fields: { validRows: this.#rows },
    }
  }
}
