import { isUtf8 } from 'node:buffer'
import { Limit } from '../encode/format'

const NEWLINE = 0x0a
const BLANK = [0x20, 0x09, 0x0d]
const SHOWN_BYTES = 1024
const NO_BYTES: Buffer = Buffer.alloc(0)

/** Stands for a line that is longer than any row. Only its start is kept. */
export class LongLine {
  constructor(readonly start: Buffer) {}
}

export type Line = Buffer | LongLine

/** A line as its writer would want it back: as text, unless that would change it. */
export function shownLine(line: Line): string | Buffer {
  if (line instanceof LongLine) return line.start.toString()
  return isUtf8(line) ? line.toString() : Buffer.from(line)
}

/** Finds the lines in pieces of text or bytes that may end anywhere, even within a character. It skips blank lines. */
export class LineSplitter {
  #rest = NO_BYTES
  #restLength = 0
  #isSkippingLine = false
  /** The first half of a surrogate pair that ended a piece. */
  #half = '';

  *lines(piece: string | Uint8Array): Generator<Line, undefined> {
    const bytes = this.#bytesOf(piece)
    for (let start = 0; start < bytes.length; ) {
      const newline = bytes.indexOf(NEWLINE, start)
      const part = bytes.subarray(start, newline < 0 ? undefined : newline)
      start += part.length + 1
      if (!this.#isSkippingLine && this.#restLength + part.length > Limit.RowBytes) yield this.#skipLine(part)
      if (this.#isSkippingLine) this.#isSkippingLine = newline < 0
      else if (newline < 0) this.#keep(part)
      else {
        const line = this.#endLine(part)
        if (!line.every((byte) => BLANK.includes(byte))) yield line
      }
    }
  }

  #bytesOf(piece: string | Uint8Array): Buffer {
    if (typeof piece !== 'string') return Buffer.from(piece.buffer, piece.byteOffset, piece.length)
    const text = this.#half + piece
    const endsInHalf = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800
    this.#half = endsInHalf ? text.slice(-1) : ''
    return Buffer.from(endsInHalf ? text.slice(0, -1) : text)
  }

  /** It copies, because the writer may use its buffer again. */
  #keep(part: Buffer): void {
    const length = this.#restLength + part.length
    if (length > this.#rest.length) {
      const earlier = this.#rest
      this.#rest = Buffer.allocUnsafe(Math.min(2 * length, Limit.RowBytes))
      earlier.copy(this.#rest, 0, 0, this.#restLength)
    }
    this.#restLength += part.copy(this.#rest, this.#restLength)
  }

  #endLine(part: Buffer): Buffer {
    if (this.#restLength === 0) return part
    this.#keep(part)
    return this.#takeRest()
  }

  #takeRest(): Buffer {
    const rest = this.#rest.subarray(0, this.#restLength)
    this.#restLength = 0
    this.#rest = NO_BYTES
    return rest
  }

  #skipLine(part: Buffer): LongLine {
    this.#isSkippingLine = true
    return new LongLine(Buffer.concat([this.#takeRest(), part], SHOWN_BYTES))
  }
}
