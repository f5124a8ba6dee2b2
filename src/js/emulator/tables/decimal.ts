const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i

/** `digits` times ten to the `exponent`. The digits have no zero at either end, so zero has none. */
export interface Decimal {
  isNegative: boolean
  digits: string
  exponent: number
}

export function parseDecimal(text: string): Decimal | undefined {
  const [, sign, whole, fraction = '', exponent = '0'] = DECIMAL.exec(text.trim()) ?? []
  if (whole === undefined) return undefined
  const padded = (whole + fraction).replace(/^0+/, '')
  let length = padded.length
  while (padded[length - 1] === '0') length--
  if (length === 0) return { isNegative: false, digits: '', exponent: 0 }
  return {
    isNegative: sign === '-',
    digits: padded.slice(0, length),
    exponent: Number(exponent) - fraction.length + padded.length - length,
  }
}

/**
 * The number in units of ten to the minus `scale`, rounded half away from zero. Gives undefined if the result has
 * more than `precision` digits.
 */
export function toUnits(
  { isNegative, digits, exponent }: Decimal,
  precision: number,
  scale: number,
): bigint | undefined {
  const length = digits.length + exponent + scale
  if (digits === '' || length < 0) return 0n
  if (length > precision) return undefined
  const units = BigInt(digits.slice(0, length).padEnd(length, '0')) + (digits.charAt(length) >= '5' ? 1n : 0n)
  if (String(units).length > precision) return undefined
  return isNegative ? -units : units
}

/** With exactly `scale` decimals. */
export function printUnits(units: bigint, scale: number): string {
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, '0')
  const point = digits.length - scale
  return `${units < 0n ? '-' : ''}${digits.slice(0, point)}${scale > 0 ? '.' : ''}${digits.slice(point)}`
}

/** A number if that prints as the same decimal, and otherwise the text itself. */
export function numberOrDigits(text: string): number | string {
  const number = Number(text)
  const [exact, held] = [parseDecimal(text), parseDecimal(String(number))]
  return exact?.digits === held?.digits && exact?.exponent === held?.exponent ? number : text
}
