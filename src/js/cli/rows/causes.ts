// Why text is not a row, without quoting it.

export const NOT_JSON = 'This is not valid JSON. Check its quotes, commas and brackets.'
export const NOT_AN_OBJECT = 'This is not a JSON object. A row looks like {"COLUMN": 1}.'

/** Naming a cause is a courtesy, so a large row is not searched to its end. */
const SEARCHED_BYTES = 64 * 1024
const STRING = /"(?:[^"\\\n]|\\.)*"?/g

const CAUSES: [RegExp, string][] = [
  [/^```/, 'This is a Markdown code fence. Remove it.'],
  [/^#|\/\/|\/\*/, 'JSON has no comments. Remove this one.'],
  [/[{[,:]\s*'/, 'JSON has no single-quoted strings. Use double quotes.'],
  [/[:,[]\s*-?(NaN|Infinity)\b/, 'JSON has no NaN or Infinity. Write null or a string.'],
  [/,\s*[}\]]/, 'JSON allows no comma before a closing bracket. Remove it.'],
]

/** Looks for the usual mistakes outside the strings of `text`. */
export function causeOf(text: string, otherwise: string): string {
  const syntax = text.slice(0, SEARCHED_BYTES).replace(STRING, '""')
  return CAUSES.find(([pattern]) => pattern.test(syntax))?.[1] ?? otherwise
}
