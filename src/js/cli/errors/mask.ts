import { oneLine } from '../output'

const MASK = "'…'"
const CLOSERS: Record<string, string> = { "'": "'", '"': '"', '{': '}', '[': ']' }
/** The mark in `Can't` or in `FIXED[SB2]` opens nothing, because it follows a letter. */
const OPENER = /(?<=^|[\s:=(,])['"{[]/
const LAST_CLOSER = /^.*['"}\]](?![\p{L}\p{N}])/su
/** A cast names a number or a boolean without quotes. */
const CAST_VALUE = /(?<=variant value ).*(?= to [A-Z][A-Z_]*)/s
const BARE_NUMBER = /(?<=^|[\s:=])[-+]?\.?\d[^\s,;)]*/g

/** Snowflake does not escape the quotes in a value, so all from the first opening mark to the last closing one goes. */
function maskQuoted(reason: string): string {
  const opener = OPENER.exec(reason)
  if (!opener) return reason
  const rest = reason.slice(opener.index + 1)
  const quoted = LAST_CLOSER.exec(rest)?.[0] ?? ''
  const tail = rest.slice(quoted.length)
  // A reason that was cut short ends inside the value. It then has no closing mark, or opens another after the last.
  const isCutShort = !quoted.includes(CLOSERS[opener[0]] ?? '') || OPENER.test(tail)
  return reason.slice(0, opener.index) + MASK + (isCutShort ? '' : tail)
}

/** The reason without the values that it quotes, so that reasons which differ only in those are equal. */
export function maskValues(reason: string): string {
  return oneLine(maskQuoted(reason).replace(CAST_VALUE, MASK).replace(BARE_NUMBER, MASK))
}
