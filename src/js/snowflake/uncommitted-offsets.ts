/** An index is built and grown a page at a time, because rehashing a large one would block the event loop. */
const OFFSETS_PER_PAGE = 8192

/** Orders decimal numbers as numbers, and any other text in some way. */
const comesAfter = (offset: string, other: string) =>
  offset.length === other.length ? offset > other : offset.length > other.length

class Page {
  readonly offsets: string[] = []
  /** For each offset, the row after the last of its append. */
  readonly ends: number[] = []
  greatest = ''
  #index: Map<string, number> | undefined
  #indexed = 0

  /** Most sources count upwards, and never cause an index to be built. */
  endOf(offset: string): number {
    if (comesAfter(offset, this.greatest)) return 0
    this.#index ??= new Map()
    for (; this.#indexed < this.offsets.length; this.#indexed++) {
      this.#index.set(this.offsets[this.#indexed] as string, this.ends[this.#indexed] as number)
    }
    return this.#index.get(offset) ?? 0
  }
}

/** The offsets that a Named channel's uncommitted appends end with. */
export class UncommittedOffsets {
  #pages: Page[] = []
  #open: Page | undefined
  #committedRows = 0

  add(offset: string, end: number): void {
    if (this.#open === undefined || this.#open.offsets.length === OFFSETS_PER_PAGE) {
      this.#open = new Page()
      this.#pages.push(this.#open)
    }
    const page = this.#open
    page.offsets.push(offset)
    page.ends.push(end)
    if (comesAfter(offset, page.greatest)) page.greatest = offset
  }

  has(offset: string): boolean {
    for (const page of this.#pages) if (page.endOf(offset) > this.#committedRows) return true
    return false
  }

  /** The offset of the append that ends before this row. */
  endingAt(row: number): string | undefined {
    const page = this.#pages.find(({ ends }) => (ends.at(-1) as number) >= row)
    return page?.offsets[page.ends.indexOf(row)]
  }

  /** A page that holds committed offsets takes no more, so that it is soon freed. */
  commitBefore(row: number): void {
    this.#committedRows = row
    this.#pages = this.#pages.filter((page) => (page.ends.at(-1) as number) > row)
    if ((this.#open?.ends[0] as number) <= row) this.#open = undefined
  }
}
