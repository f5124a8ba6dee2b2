/** Below this length a loop is faster than a call into Node. */
const SHORT_BYTES = 48
const ZERO = 0x30

export const ascii = (character: string) => character.charCodeAt(0)

/** Collects JSON as bytes. The common values go in without becoming strings, which would halve the speed. */
export class Output {
  length = 0
  #bytes: Buffer = Buffer.allocUnsafe(1024)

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
    if (this.length > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], start + this.length)
    return start
  }
}
