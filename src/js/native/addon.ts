import { loadAddon } from './load'

/** See `src/js/encode/format.ts`. */
export type Chunk = [words: Uint8Array, text: string, isWide: boolean]

/** The methods of `src/binding/mod.rs`. The JSON that the first three carry has its types in `messages.ts`. */
export interface NativeConnection {
  query(name: string, request: string): string
  call(id: number, name: string, request: string): void
  takeEvents(): string[]
  /**
   * Adds at least `bytes` to the channel's allowance and gives how many, or zero if they do not fit. `promised` is the
   * room kept for callers of `waitForCapacity`, which must stay free. It is `null` if the bytes are part of that room.
   */
  reserve(channel: number, bytes: number, promised: number | null): number
  grantClaim(channel: number, wantedBytes: number, promised: number): boolean
  /** If that would free enough room, other tables get no claim for two ticks, or until this one has its own. */
  askForPriority(channel: number, wantedBytes: number, promised: number): void
  /** Whether the table holds little, and the others hold or are promised so much that the bytes do not fit. */
  isCrowdedOut(channel: number, wantedBytes: number): boolean
  /** Says how much room has been promised in all, so that other connections leave it free. */
  promise(bytes: number): void
  refund(channel: number, bytes: number): void
  /**
   * `counts` has the number of slots, 1 if the turn has ended, and the number of channels that are handed their rows.
   * For each of those it then has its id, its slot, its rows, and their text, overhead and listener bytes. An id
   * of zero frees the slot.
   */
  push(counts: Float64Array, ...chunk: Chunk): void
  flush(channel: number): void
  countRefusal(): void
  traceRequests(isTraced: boolean): void
  release(): void
}

/** The methods of `src/binding/reader.rs`. A piece of `null` ends the input, and the JSON has its types in `messages.ts`. */
export interface NativeReader {
  push(piece: Uint8Array | null): void
  nextBlock(): { text: Buffer; lines: Float64Array; problems: string; refused?: Buffer } | null
  survey(): string
  lastLine(): number | null
}

export interface NativeDecompressor {
  push(piece: Uint8Array | null): void
  /** An empty piece means that it needs more input, or has given all. */
  nextPiece(): Buffer | 'CutShort' | 'Corrupt' | 'TrailingBytes'
}

interface Addon {
  NativeConnection: new (options: string, onEvents: () => void) => NativeConnection
  NativeReader: new (format: string, keptBytes: number) => NativeReader
  NativeDecompressor: new (isGzip: boolean) => NativeDecompressor
  headRecords(text: string, isWhole: boolean, dialect: string, firstLine: number, count: number): string
  metricsText(): string
  noteServingMetrics(): void
  hasServedMetrics(): boolean
  compactJson(json: Uint8Array): number | string
  compactJsonLines(text: Uint8Array, lengths: Uint32Array): number | null
  render(...chunk: Chunk): string
  measure(...chunk: Chunk): number
}

let loaded: Addon | undefined

export function addon(): Addon {
  loaded ??= loadAddon() as Addon
  return loaded
}
