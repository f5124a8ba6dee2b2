import { loadAddon } from './load'

/** See `src/js/encode/format.ts`. */
export type Chunk = [words: Uint8Array, text: string, isWide: boolean]

/** The calls of `src/binding/mod.rs`. */
export interface NativeClient {
  call(id: number, request: string): void
  push(channel: number, size: { rows: number; textBytes: number; overheadBytes: number }, ...chunk: Chunk): void
  endTurn(channel: number): void
  flush(channel: number): void
  stop(channel: number, error: string): void
  bufferedBytes(): number
  spooledBytes(channel: number): number
  countRefusal(): void
  stats(): string
  takeEvents(withFailedRows: boolean): string[]
  release(): void
}

interface Addon {
  NativeClient: new (name: string, onEvents: () => void) => NativeClient
  metricsText(): string
  compactJson(json: Uint8Array): number | string
  render(...chunk: Chunk): string
  measureTail(...chunkAndRows: [...Chunk, rows: number]): number
}

let loaded: Addon | undefined

export function addon(): Addon {
  loaded ??= loadAddon() as Addon
  return loaded
}
