import { brotliDecompressSync, gunzipSync } from 'node:zlib'
import type { CompressionCodec } from 'hyparquet'
import { check } from './errors'
import { asBuffer, type Library } from './library'

/** `size` is the length that the page's header promises. */
export type Decompress = (bytes: Buffer, size: number) => Buffer

type Unzstd = (bytes: Uint8Array) => Uint8Array

// One output chunk saves a copy, and the limit stops a damaged page from filling the memory.
const zlibOptions = (size: number) => ({ chunkSize: size + 64, maxOutputLength: size })

async function load(codec: CompressionCodec, library: Library, unzstd: Unzstd) {
  switch (codec) {
    case 'UNCOMPRESSED':
      return (bytes: Buffer) => bytes
    case 'SNAPPY':
      return (bytes: Buffer, size: number) => {
        const output = new Uint8Array(size)
        library.snappyUncompress(bytes, output)
        return output
      }
    case 'GZIP':
      return (bytes: Buffer, size: number) => gunzipSync(bytes, zlibOptions(size))
    case 'BROTLI':
      return (bytes: Buffer, size: number) => brotliDecompressSync(bytes, zlibOptions(size))
    case 'ZSTD':
      return (bytes: Buffer) => unzstd(bytes)
    case 'LZ4':
      return (await import('hyparquet-compressors')).decompressLz4
    case 'LZ4_RAW':
      return (await import('hyparquet-compressors')).decompressLz4Raw
    default:
      throw new Error(
        `The Parquet file is compressed with ${codec ?? 'an unknown codec'}, which snowfeed cannot read. ` +
          'Export it again with Snappy, zstd, gzip, Brotli or LZ4.',
      )
  }
}

export async function loadCodec(codec: CompressionCodec, library: Library, unzstd: Unzstd): Promise<Decompress> {
  const decompress = await load(codec, library, unzstd)
  return (bytes, size) => {
    // A page of nulls may have no compressed stream at all.
    if (size === 0) return Buffer.alloc(0)
    const output = decompress(bytes, size)
    check(output.length === size)
    return asBuffer(output)
  }
}
