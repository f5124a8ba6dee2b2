// From the bytes of a file to UTF-8 with LF line ends.
import { createGunzip } from 'node:zlib'
import { checkBinaryFormat, checkTextFormat, startsAsJson } from './formats'

type Chunks = AsyncIterable<Buffer>

/** Enough to tell a format. */
const HEAD_BYTES = 64 * 1024
/** Gzip expands up to a thousandfold, and all that one step gives is held at once. */
const GUNZIP_STEP_BYTES = 8 * 1024
const NOT_UTF8 = Buffer.of(0xff)
const LONE_SURROGATE = /\p{Surrogate}/u

export class DamagedGzip extends Error {}

/** Gives one character for each byte, so that an invalid one survives until its row is checked. */
export async function* decode(stored: Chunks): AsyncGenerator<string> {
  const [magic, raw] = await peek(stored, (head) => head.length >= 2)
  const unzipped = magic.startsWith('\x1f\x8b') ? gunzip(raw) : raw

  const [encodedHead, encoded] = await peek(
    unzipped,
    (head) => startsAsJson(head.replace(/^\xff\xfe|^\xfe\xff|\0/g, '')) && head.length >= 4,
  )
  checkBinaryFormat(encodedHead)
  const byteOrder = utf16ByteOrder(encodedHead)

  const [textHead, utf8] = await peek(byteOrder ? fromUtf16(encoded, byteOrder) : encoded, startsAsJson)
  checkTextFormat(textHead, textHead.length < HEAD_BYTES)

  let followsCr = false
  for await (const bytes of utf8) {
    if (bytes.length === 0) continue
    const text: string = bytes.toString('latin1', followsCr && bytes[0] === 0x0a ? 1 : 0)
    followsCr = text.endsWith('\r')
    yield text.replace(/\r\n?/g, '\n')
  }
}

/** Gives the start of a stream, and the whole stream. It waits for no more than it needs, as a pipe may be slow. */
async function peek(chunks: Chunks, isEnough: (head: string) => boolean): Promise<[string, Chunks]> {
  const iterator = chunks[Symbol.asyncIterator]()
  let head = ''
  let damage: DamagedGzip | undefined
  try {
    while (head.length < HEAD_BYTES && !isEnough(head)) {
      const { done, value } = await iterator.next()
      if (done) break
      head += value.toString('latin1')
    }
  } catch (error) {
    if (!(error instanceof DamagedGzip)) throw error
    damage = error
  }
  async function* whole() {
    yield Buffer.from(head, 'latin1')
    if (damage) throw damage
    yield* { [Symbol.asyncIterator]: () => iterator }
  }
  return [head, whole()]
}

/** A stream that fails discards what it has buffered. This gives every byte that came before the damage. */
async function* gunzip(chunks: Chunks): AsyncGenerator<Buffer> {
  const output: Buffer[] = []
  let failure: NodeJS.ErrnoException | undefined
  let wake = () => {}
  const stream = createGunzip()
    .on('data', (bytes) => output.push(bytes))
    .on('error', (error) => {
      failure = error
    })
    .on('close', () => wake())

  async function* step(bytes?: Buffer) {
    await new Promise<void>((resolve) => {
      wake = resolve
      if (stream.closed) resolve()
      else if (bytes) stream.write(bytes, () => resolve())
      else stream.end()
    })
    yield* output.splice(0)
    if (!failure) return
    throw new DamagedGzip(
      failure.code === 'Z_BUF_ERROR'
        ? 'The gzip data is cut short here, so the rest of the file is missing. Copy the file again.'
        : 'The gzip data is damaged. Nothing from here on was read, and earlier rows may be wrong. Copy the file again.',
    )
  }

  try {
    for await (const bytes of chunks) {
      for (let at = 0; at < bytes.length; at += GUNZIP_STEP_BYTES)
        yield* step(bytes.subarray(at, at + GUNZIP_STEP_BYTES))
    }
    yield* step()
  } finally {
    stream.destroy()
  }
}

/** Without a byte-order mark, the zero half of the first two ASCII characters tells. */
function utf16ByteOrder(head: string): 'little' | 'big' | undefined {
  if (/^(\xff\xfe|[^\0]\0[^\0]\0)/.test(head)) return 'little'
  return /^(\xfe\xff|\0[^\0]\0[^\0])/.test(head) ? 'big' : undefined
}

/** Half a character becomes a byte that is invalid in UTF-8, so that its row is reported and not altered. */
async function* fromUtf16(chunks: Chunks, byteOrder: 'little' | 'big'): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0)
  for await (const chunk of chunks) {
    const bytes = Buffer.concat([rest, chunk])
    const units = Buffer.from(bytes.subarray(0, bytes.length - (bytes.length % 2)))
    const text = (byteOrder === 'big' ? units.swap16() : units).toString('utf16le').replace(/[\ud800-\udbff]$/, '')
    rest = bytes.subarray(text.length * 2)
    yield Buffer.concat(text.split(LONE_SURROGATE).flatMap((part) => [NOT_UTF8, Buffer.from(part)])).subarray(1)
  }
  if (rest.length > 0) yield NOT_UTF8
}
