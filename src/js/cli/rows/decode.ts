// From the bytes of a text to UTF-8. What is invalid stays invalid, so that its row is reported and not altered.
import type { Pieces } from './input'
import { Damage } from './unpack'

const NOT_UTF8 = Buffer.of(0xff)
const LONE_SURROGATE = /\p{Surrogate}/u

/** `head` has one character for each byte. Without a mark, the zero half of two ASCII characters tells UTF-16. */
export function markedEncoding(head: string): string | undefined {
  if (head.startsWith('\xef\xbb\xbf')) return 'utf-8'
  if (/^(\xff\xfe|[^\0]\0[^\0]\0)/.test(head)) return 'utf-16le'
  return /^(\xfe\xff|\0[^\0]\0[^\0])/.test(head) ? 'utf-16be' : undefined
}

export function toUtf8(pieces: Pieces, encoding = 'utf-8'): Pieces {
  if (encoding === 'utf-8') return pieces
  return encoding.startsWith('utf-16') ? fromUtf16(pieces, encoding === 'utf-16be') : fromLegacy(pieces, encoding)
}

const withInvalidBytes = (text: string, invalid: RegExp | string) =>
  Buffer.concat(text.split(invalid).flatMap((part) => [NOT_UTF8, Buffer.from(part)])).subarray(1)

async function* fromUtf16(pieces: Pieces, isBigEndian: boolean): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0)
  for await (const piece of pieces) {
    const bytes = Buffer.concat([rest, piece])
    const units = Buffer.from(bytes.subarray(0, bytes.length - (bytes.length % 2)))
    const text = (isBigEndian ? units.swap16() : units).toString('utf16le').replace(/[\ud800-\udbff]$/, '')
    rest = bytes.subarray(text.length * 2)
    yield withInvalidBytes(text, LONE_SURROGATE)
  }
  if (rest.length > 0) yield NOT_UTF8
}

async function* fromLegacy(pieces: Pieces, encoding: string): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(encoding)
  // Without `stream`, some releases of Node read Windows-1252 as Latin-1, which has no euro sign.
  for await (const piece of pieces) yield withInvalidBytes(decoder.decode(piece, { stream: true }), '\ufffd')
  yield withInvalidBytes(decoder.decode(), '\ufffd')
}

export interface Head {
  /** It has one character for each byte. */
  bytes: string
  isWhole: boolean
}

/** It waits for no more than it needs, as a pipe may be slow. Damage is left for the next read to report. */
export async function headOf(pieces: Pieces, isEnough: (bytes: string) => boolean): Promise<Head> {
  let bytes = ''
  try {
    for await (const piece of pieces) {
      bytes += piece.toString('latin1')
      if (isEnough(bytes)) return { bytes, isWhole: false }
    }
  } catch (error) {
    if (!(error instanceof Damage)) throw error
  }
  return { bytes, isWhole: true }
}
