import { Word } from './format'

const MAX_KEYS = 4095
const MAX_KEY_LENGTH = 128
/** How long a full cache lasts. Starting over lets in columns that arrived after ids had filled it. */
const PERIODS_PER_FULL_CACHE = 1024

/** A key remembers which key followed it, so that rows of a steady shape need no lookup. */
export class Key {
  next: Key
  firstChild: Key
  /** The period in which the id was last given its name. */
  definedIn = -1

  constructor(
    readonly name: string,
    /** The id, in its place in a word. */
    readonly bits: number,
    unknown?: Key,
  ) {
    this.next = unknown ?? this
    this.firstChild = unknown ?? this
  }
}

export class KeyCache {
  /** Id 0 stands for every other key, and is named anew at each use. A wrong guess of it is therefore harmless. */
  uncached = new Key('', 0)
  /** The parent of a row's own keys. */
  root = new Key('', 0, this.uncached)
  /** The reader knows only the ids that were given their names in this period. */
  period = 0
  readonly #byName = new Map<string, Key>()

  get all(): Iterable<Key> {
    return this.#byName.values()
  }

  find(name: string): Key {
    let key = this.#byName.get(name)
    if (key !== undefined) return key
    if (this.#byName.size >= MAX_KEYS || name.length > MAX_KEY_LENGTH) return this.uncached
    key = new Key(name, (this.#byName.size + 1) << Word.KeyShift, this.uncached)
    this.#byName.set(name, key)
    return key
  }

  forgetDefinitions(): void {
    if (++this.period % PERIODS_PER_FULL_CACHE !== 0 || this.#byName.size < MAX_KEYS) return
    this.#byName.clear()
    this.uncached = new Key('', 0)
    this.root = new Key('', 0, this.uncached)
  }
}
