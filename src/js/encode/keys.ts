import { Word } from './format'

const MAX_KEYS = 4095
/** A cached key takes about 250 bytes here and in Rust, so a connection's channels divide this many. Each may have a few. */
const KEYS_PER_CONNECTION = 32_768
const FEWEST_KEYS = 128
const MAX_KEY_LENGTH = 128
/** How many hand-overs a full cache lasts. Starting over lets in columns that arrived after ids had filled it. */
const HAND_OVERS_PER_FULL_CACHE = 1024

/** An object whose keys miss a full cache this often in a row has ids for keys. */
const MISSES_OF_ID_KEYS = 64

/** A key remembers which key followed it, so that rows of a steady shape need no lookup. */
export class Key {
  next: Key
  firstChild: Key
  /** The period in which the id was last given its name. */
  definedIn = -1
  /** How many of its children in a row have not been in the cache. */
  misses = 0

  constructor(
    readonly name: string,
    /** The id, in its place in a word. */
    readonly bits: number,
    unknown?: Key,
  ) {
    this.next = unknown ?? this
    this.firstChild = unknown ?? this
  }

  get hasIdKeys(): boolean {
    return this.misses === MISSES_OF_ID_KEYS
  }
}

/** How many channels a connection has, and how many keys they have cached. */
export interface KeyPool {
  channels: number
  keys: number
}

export class KeyCache {
  /** Id 0 stands for every other key, and is named anew at each use. A wrong guess of it is therefore harmless. */
  uncached = new Key('', 0)
  /** The parent of a row's own keys. */
  root = new Key('', 0, this.uncached)
  /** A period ends when rows are taken back. The reader is sure to know only the ids that were named in this one. */
  period = 0
  #handOvers = 0
  readonly #byName = new Map<string, Key>()

  constructor(private readonly pool: KeyPool = { channels: 1, keys: 0 }) {}

  get #isFull(): boolean {
    const { size } = this.#byName
    const { channels, keys } = this.pool
    const most = keys >= KEYS_PER_CONNECTION ? 0 : Math.min(MAX_KEYS, (2 * KEYS_PER_CONNECTION) / channels)
    return size >= Math.max(most, FEWEST_KEYS)
  }

  get all(): Iterable<Key> {
    return this.#byName.values()
  }

  find(name: string, parent: Key): Key {
    if (parent.hasIdKeys) return this.uncached
    const key = this.#byName.get(name) ?? this.#add(name)
    parent.misses = key === this.uncached ? parent.misses + 1 : 0
    return key
  }

  #add(name: string): Key {
    if (this.#isFull || name.length > MAX_KEY_LENGTH) return this.uncached
    const key = new Key(name, (this.#byName.size + 1) << Word.KeyShift, this.uncached)
    this.#byName.set(name, key)
    this.pool.keys++
    return key
  }

  forgetDefinitions(): void {
    this.period++
  }

  countHandOver(): void {
    if (++this.#handOvers % HAND_OVERS_PER_FULL_CACHE === 0 && this.#isFull) this.clear()
  }

  clear(): void {
    this.pool.keys -= this.#byName.size
    this.#byName.clear()
    this.uncached = new Key('', 0)
    this.root = new Key('', 0, this.uncached)
  }
}
