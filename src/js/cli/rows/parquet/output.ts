/** Below this length a loop is faster than a call into Node. */
const SHORT_BYTES = 48
const ZERO = 0x30
const HEX_DIGITS = Buffer.from('0123456789abcdef')

export const ascii = (character: string) => character.charCodeAt(0)

export const viewOf = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length)

/** Collects JSON as bytes. The common values go in without becoming strings, which would halve the speed. */
export class Output {
  length = 0
  #bytes: Buffer = Buffer.allocUnsafe(1024)
  #view = viewOf(this.#bytes)

  byte(value: number): void {
    const start = this.#extend(1)
    this.#bytes[start] = value
  }

  copy(source: Buffer, start = 0, end = source.length): void {
    let at = this.#extend(end - start)
    const bytes = this.#bytes
    if (end - start > SHORT_BYTES) source.copy(bytes, at, start, end)
    else for (let index = start; index < end; index++) bytes[at++] = source[index] as number
  }

  /** Names and dictionary entries make up most of a row, and a view lets them move four bytes at a time. */
  copyView(source: DataView, start: number, end: number): void {
    let at = this.#extend(end - start)
    const view = this.#view
    let index = start
    for (; index + 4 <= end; index += 4, at += 4) view.setInt32(at, source.getInt32(index, true), true)
    for (; index < end; index++) view.setUint8(at++, source.getUint8(index))
  }

  hex(source: Buffer, start: number, end: number): void {
    let at = this.#extend(2 * (end - start))
    const bytes = this.#bytes
    for (let index = start; index < end; index++) {
      const byte = source[index] as number
      bytes[at++] = HEX_DIGITS[byte >> 4] as number
      bytes[at++] = HEX_DIGITS[byte & 15] as number
    }
  }

  /** Each character stands for one byte. */
  text(text: string): void {
    const { length } = text
    const start = this.#extend(length)
    const bytes = this.#bytes
    if (length > SHORT_BYTES) bytes.write(text, start, 'latin1')
    else for (let index = 0; index < length; index++) bytes[start + index] = text.charCodeAt(index)
  }

  /** Writes a whole number from 0 to 2 ** 31 - 1, padded with zeros to `width`. */
  digits(value: number, width = 1): void {
    let count = 1
    for (let limit = 10; limit <= value; limit *= 10) count++
    const start = this.#extend(Math.max(count, width))
    const bytes = this.#bytes
    for (let at = this.length - 1, rest = value | 0; at >= start; at--, rest = (rest / 10) | 0) {
      bytes[at] = ZERO + (rest % 10)
    }
  }

  /** Removes what was written from `start` on, and gives a copy of it. */
  cut(start = 0): Buffer {
    const copy = Buffer.from(this.#bytes.subarray(start, this.length))
    this.length = start
    return copy
  }

  /** Makes room, and gives where it starts. */
  #extend(count: number): number {
    const start = this.length
    this.length = start + count
    if (this.length > this.#bytes.length) {
      this.#bytes = Buffer.concat([this.#bytes], start + this.length)
      this.#view = viewOf(this.#bytes)
    }
    return start
  }
}
