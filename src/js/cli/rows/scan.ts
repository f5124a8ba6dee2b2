// Finds where a JSON value ends, without parsing it.

export const INCOMPLETE = -1
export const BROKEN = -2

const code = (character: string) => character.charCodeAt(0)
const [QUOTE, BACKSLASH, NEWLINE, SPACE, COLON, COMMA] = [
  code('"'),
  code('\\'),
  code('\n'),
  code(' '),
  code(':'),
  code(','),
]
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [code('{'), code('}'), code('['), code(']')]

/**
 * Gives the index just past the value at `start`. It checks only enough grammar to notice that a row was cut short
 * and that the next one has begun.
 */
export function endOfValue(text: string, start: number): number {
  const open: number[] = []
  let previous = COLON
  let hasLeftFirstLine = false
  for (let at = start; at < text.length; at++) {
    const current = text.charCodeAt(at)
    if (open.length === 0 && at > start && (current === COMMA || current === CLOSE_ARRAY || current === NEWLINE))
      return at
    if (current === QUOTE) {
      at = endOfString(text, at)
      if (at < 0) return at
    } else if (current === OPEN_OBJECT || current === OPEN_ARRAY) {
      const expectsValue =
        previous === COLON || previous === OPEN_ARRAY || (previous === COMMA && open.at(-1) === OPEN_ARRAY)
      if (hasLeftFirstLine && !expectsValue) return BROKEN
      open.push(current)
    } else if (current === CLOSE_OBJECT || current === CLOSE_ARRAY) {
      if (open.pop() !== (current === CLOSE_OBJECT ? OPEN_OBJECT : OPEN_ARRAY)) return BROKEN
      if (open.length === 0) return at + 1
    } else if (current === NEWLINE) hasLeftFirstLine = true
    if (current > SPACE) previous = current
  }
  return INCOMPLETE
}

/** Gives the index of the closing quote. */
function endOfString(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at++) {
    const current = text.charCodeAt(at)
    if (current === QUOTE) return at
    if (current === NEWLINE) return BROKEN
    if (current === BACKSLASH && text.charCodeAt(at + 1) !== NEWLINE) at++
  }
  return INCOMPLETE
}
