import { check } from './errors'

/**
 * Fills `output` from Parquet's mix of repeated and bit-packed runs, which holds levels and dictionary indexes.
 * hyparquet's decoder gives wrong numbers above 24 bits, and reads on past the end of damaged runs.
 */
export function readRuns<Output extends Uint8Array | Uint32Array>(
  bytes: Buffer,
  width: number,
  output: Output,
): Output {
  check(width <= 8 * output.BYTES_PER_ELEMENT)
  if (width === 0) return output
  const mask = 2 ** width - 1
  const byteAt = (index: number) => bytes[index] ?? 0
  let offset = 0
  for (let filled = 0; filled < output.length; ) {
    let header = 0
    for (let shift = 0, more = true; more; shift += 7) {
      check(offset < bytes.length && shift < 32)
      header |= (byteAt(offset) & 0x7f) << shift
      more = byteAt(offset++) >= 0x80
    }
    const isPacked = (header & 1) === 1
    const length = header >>> 1
    const count = Math.min(isPacked ? 8 * length : length, output.length - filled)
    if (isPacked) {
      // Some writers leave out the padding of the last run.
      check(offset + (count * width) / 8 <= bytes.length)
      for (let index = 0, at = offset, shift = 0; index < count; index++) {
        let value = byteAt(at) >> shift
        for (let bits = 8 - shift, next = at + 1; bits < width; bits += 8) value |= byteAt(next++) << bits
        output[filled + index] = value & mask
        at += (shift + width) >> 3
        shift = (shift + width) & 7
      }
      offset += length * width
    } else {
      const size = Math.ceil(width / 8)
      output.fill(bytes.readUIntLE(offset, size), filled, filled + count)
      offset += size
    }
    filled += count
  }
  return output
}

/** Splits off runs that follow their length in bytes. */
export function splitRuns(bytes: Buffer): [runs: Buffer, rest: Buffer] {
  const end = 4 + bytes.readUInt32LE(0)
  check(end <= bytes.length)
  return [bytes.subarray(4, end), bytes.subarray(end)]
}
