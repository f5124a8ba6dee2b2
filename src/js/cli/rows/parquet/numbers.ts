// Numbers as JSON text.
import { ascii, type Output } from './output'

const MINUS = ascii('-')
const POINT = ascii('.')

function doubleText(value: number): string {
  if (!Number.isFinite(value)) return `"${value}"`
  return Object.is(value, -0) ? '-0' : `${value}`
}

export function writeDouble(value: number, output: Output): void {
  const size = Math.abs(value)
  const millionths = Math.round(size * 1e6)
  // No two decimals of 15 digits are the same double, so one that gives the value back is its shortest.
  if (!(size > 0 && size < 1e9 && millionths / 1e6 === size)) {
    output.text(doubleText(value))
    return
  }
  if (value < 0) output.byte(MINUS)
  const whole = Math.floor(size)
  output.digits(whole)
  let fraction = (millionths - whole * 1e6) | 0
  if (fraction === 0) return
  let width = 6
  for (; fraction % 10 === 0; width--) fraction = (fraction / 10) | 0
  output.byte(POINT)
  output.digits(fraction, width)
}

export function writeInteger(value: number | bigint, output: Output): void {
  const rounded = Number(value)
  if (Math.abs(rounded) >= 2 ** 31) {
    output.text(`${value}`)
    return
  }
  if (rounded < 0) output.byte(MINUS)
  output.digits(Math.abs(rounded))
}

/** The shortest decimal, of `digits` or more, that `round` turns back into `value`. */
function shortest(value: number, digits: number, round: (value: number) => number): string {
  if (value === 0 || !Number.isFinite(value)) return doubleText(value)
  if (value < 0) return `-${shortest(-value, digits, round)}`
  const isPowerOfTwo = 2 ** Math.round(Math.log2(value)) === value
  for (; ; digits++) {
    const nearest = Number(value.toPrecision(digits))
    if (round(nearest) === value) return `${nearest}`
    if (!isPowerOfTwo) continue
    // The gap above a power of two is twice the gap below, so a farther decimal may fit there.
    const above = Number((nearest + 10 ** (Math.floor(Math.log10(value)) + 1 - digits)).toPrecision(digits))
    if (round(above) === value) return `${above}`
  }
}

const SMALLEST_NORMAL_FLOAT = 2 ** -126

// A normal float keeps any 6 digits, so a shorter decimal shows up there with trailing zeros.
export const floatText = (value: number) =>
  shortest(value, Math.abs(value) < SMALLEST_NORMAL_FLOAT ? 1 : 6, Math.fround)

function roundToHalf(value: number): number {
  const step = 2 ** (Math.max(Math.floor(Math.log2(value)), -14) - 10)
  const steps = value / step
  return step * (steps % 1 === 0.5 ? 2 * Math.round(steps / 2) : Math.round(steps))
}

export function halfText(bytes: Buffer, start: number): string {
  const bits = bytes.readUInt16LE(start)
  const sign = bits & 0x8000 ? -1 : 1
  const exponent = (bits >> 10) & 31
  const fraction = bits & 1023
  if (exponent === 31) return doubleText(fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY)
  const size = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25)
  return shortest(sign * size, 1, roundToHalf)
}

export function decimalText(unscaled: number | bigint, scale: number): string {
  if (scale === 0) return `${unscaled}`
  const digits = `${unscaled < 0 ? -unscaled : unscaled}`.padStart(scale + 1, '0')
  return `${unscaled < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`
}

/** Reads big-endian two's complement of any length. */
export const signedInteger = (bytes: Buffer, start: number, end: number) =>
  BigInt.asIntN(8 * (end - start), BigInt(`0x${bytes.toString('hex', start, end)}`))
