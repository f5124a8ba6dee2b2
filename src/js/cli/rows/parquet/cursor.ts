import type { Output } from './output'
import type { Page, PageReader } from './pages'

/** Walks the entries of one column of one row group. Only `load` waits, so that rows are built without promises. */
export class Cursor {
  /** The levels of the current entry. Both are 0 past the last loaded one. */
  definition = 0
  repetition = 0
  #page: Page | undefined
  /** A row with a long list can span pages. */
  readonly #waiting: Page[] = []
  #index = 0
  #rowsLoaded = 0
  #rowsBegun = 0

  constructor(private readonly pages: PageReader) {}

  /** Loads at least one more whole row, and gives the number of whole rows from the start of the group. */
  async load(): Promise<number> {
    const { pages } = this
    // The last row of a page may go on in the next.
    const wholeRows = () => this.#rowsLoaded - (pages.leaf.repetition > 0 && pages.entriesLeft > 0 ? 1 : 0)
    while (wholeRows() <= this.#rowsBegun) {
      if (pages.entriesLeft === 0) throw pages.damaged('has fewer rows than the footer says')
      const page = await pages.next()
      this.#rowsLoaded += page.rowStarts
      this.#waiting.push(page)
      if (!this.#page) this.#moveTo(0, this.#waiting.shift())
    }
    return wholeRows()
  }

  /** Writes the current entry's value, and moves on. */
  take(output: Output): void {
    const page = this.#page
    if (!page || this.definition !== this.pages.leaf.definition) throw this.pages.damaged()
    this.#advance(page)
    try {
      page.writeNext(output)
    } catch {
      throw this.pages.damaged()
    }
  }

  /** Passes the entry that stands for a null or an empty list at the level `definition`. */
  skip(definition: number): void {
    if (!this.#page || this.definition !== definition - 1) throw this.pages.damaged()
    this.#advance(this.#page)
  }

  /** Columns that disagree on a list's length would otherwise move values to other rows. */
  checkInStep(other: Cursor): void {
    if (this.repetition !== other.repetition) throw this.pages.damaged()
  }

  checkAtRow(row: number): void {
    if (this.#rowsBegun !== row || this.repetition !== 0) throw this.pages.damaged()
  }

  checkAtEnd(): void {
    if (this.#page || this.pages.entriesLeft > 0) throw this.pages.damaged('has more rows than the footer says')
  }

  #advance(page: Page): void {
    if (this.repetition === 0) this.#rowsBegun++
    if (this.#index + 1 < page.entries) this.#moveTo(this.#index + 1, page)
    else this.#moveTo(0, this.#waiting.shift())
  }

  #moveTo(index: number, page: Page | undefined): void {
    this.#page = page
    this.#index = index
    this.definition = page?.definitions[index] ?? 0
    this.repetition = page?.repetitions[index] ?? 0
  }
}
