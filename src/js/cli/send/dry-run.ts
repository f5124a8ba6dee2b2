import { count } from '../common'
import type { Destination, Load } from './destination'
import { NO_REJECTIONS, type Rejections } from './rejections'

export class DryRun implements Destination {
  readonly filesAtOnce = 1
  #rows = 0

  async open(): Promise<Load> {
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
