// Takes the gzip or zstd off a file, if its first bytes show any.
import { addon } from '../../core'
import type { NativeDecompressor } from '../../native/addon'
import type { Pieces } from './input'

const MAGIC_BYTES = 4
// A zstd file may start with a frame that is to be skipped, as pzstd writes it.
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are a part of the signature
const ZSTD = /^(?:\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)/

/** Every byte before the damage has been given by the time that this is thrown. */
export class Damage extends Error {}

const DAMAGE = {
  CutShort: 'is cut short, so the rest of the file is missing. Copy the file again.',
  Corrupt: 'is damaged. Nothing after the damage was read, and rows before it may be wrong. Copy the file again.',
  TrailingBytes: 'is followed by other bytes, which were not read. Copy the file again.',
}

export function compressionOf(head: Buffer): 'gzip' | 'zstd' | undefined {
  const magic = head.toString('latin1', 0, MAGIC_BYTES)
  return magic.startsWith('\x1f\x8b') ? 'gzip' : ZSTD.test(magic) ? 'zstd' : undefined
}

function* unpacked(decompressor: NativeDecompressor, piece: Uint8Array | null, name: string): Generator<Buffer> {
  decompressor.push(piece)
  for (let next = decompressor.nextPiece(); next.length > 0; next = decompressor.nextPiece()) {
    if (typeof next === 'string') throw new Damage(`The ${name} data ${DAMAGE[next]}`)
    yield next
  }
}

export async function* unpack(stored: Pieces): AsyncGenerator<Buffer> {
  let head: Buffer | undefined = Buffer.alloc(0)
  let take: (piece: Buffer | null) => Iterable<Buffer> = (piece) => (piece ? [piece] : [])
  function start(bytes: Buffer): Iterable<Buffer> {
    const name = compressionOf(bytes)
    const decompressor = name && new (addon().NativeDecompressor)(name === 'gzip')
    if (decompressor) take = (piece) => unpacked(decompressor, piece, name)
    head = undefined
    return take(bytes)
  }
  for await (const piece of stored) {
    if (!head) yield* take(piece)
    else if (head.length + piece.length < MAGIC_BYTES) head = Buffer.concat([head, piece])
    else yield* start(Buffer.concat([head, piece]))
  }
  if (head) yield* start(head)
  yield* take(null)
}

export function unzstd(bytes: Uint8Array): Buffer {
  const decompressor = new (addon().NativeDecompressor)(false)
  return Buffer.concat([...unpacked(decompressor, bytes, 'zstd'), ...unpacked(decompressor, null, 'zstd')])
}
