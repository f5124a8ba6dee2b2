import { loadAddon } from './load'

/** See `src/js/encode/format.ts`. */
export type Chunk = [words: Uint8Array, text: string, isWide: boolean]

/** The methods of `src/binding/mod.rs`. The JSON that the first three carry has its types in `messages.ts`. */
export interface NativeConnection {
  query(name: string, request: string): string
  call(id: number, name: string, request: string): void
  takeEvents(): string[]
  reserve(channel: number, bytes: number): number
  hasCapacity(channel: number, wantedBytes: number): boolean
  refund(channel: number, bytes: number): void
  /** For each channel of a hand-over, `sizes` has its id, its rows, and their text, overhead and listener bytes. */
  push(sizes: Float64Array, ...chunk: Chunk): void
  endTurn(channel: number): void
  flush(channel: number): void
  countRefusal(): void
  traceRequests(isTraced: boolean): void
  release(): void
}

interface Addon {
  NativeConnection: new (options: string, onEvents: () => void) => NativeConnection
  metricsText(): string
  compactJson(json: Uint8Array): number | string
  render(...chunk: Chunk): string
  measure(...chunk: Chunk): number
}

let loaded: Addon | undefined

export function addon(): Addon {
  loaded ??= loadAddon() as Addon
  return loaded
}
