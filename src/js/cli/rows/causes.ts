// Says why text is not a row, without quoting it.
import type { Defect, RowProblem } from '../../native/messages'
import { count } from '../common'

/** Naming a cause is a courtesy, so a large row is not searched to its end. */
export const SEARCHED_BYTES = 64 * 1024
const STRING = /"(?:[^"\\\n]|\\.)*"?/g
const NOT_JSON = 'This is not valid JSON. Check its quotes, commas and brackets.'

const MESSAGES: Record<Exclude<Defect['type'], 'wrongLength'>, string> = {
  notUnicode: 'This has bytes that are not valid UTF-8 or UTF-16. Save the file as UTF-8.',
  tooLarge:
    'This row is too large: one may have 15 MiB, and 4 MB once compressed. If it wraps an array of rows, name that with --rows-at.',
  tooDeep: 'This row is nested more than 128 levels deep.',
  notAnObject: 'This is not a JSON object. A row looks like {"COLUMN": 1}.',
  unbalanced: NOT_JSON,
  notJson: NOT_JSON,
  cutShort: 'The input ends in the middle of this row.',
  openArray: 'The array that starts here has no closing ], so the input may be cut short.',
  noRowsAtPath: 'The value that starts here has no array at the path that --rows-at names.',
  brokenWrapper: 'The JSON around the rows is broken or cut short here, so nothing after this was read.',
  badQuotes: 'A quoted field is not closed, or goes on after its closing quote. A quote within one must be doubled.',
  totals: 'This last row looks like a total of the others, so it was left out.',
}

const CAUSES: [RegExp, string][] = [
  [/^```/, 'This is a Markdown code fence. Remove it.'],
  [/^#|\/\/|\/\*/, 'JSON has no comments. Remove this one.'],
  [/[{[,:]\s*'/, 'JSON has no single-quoted strings. Use double quotes.'],
  [/[:,[]\s*-?(NaN|Infinity)\b/, 'JSON has no NaN or Infinity. Write null or a string.'],
  [/,\s*[}\]]/, 'JSON allows no comma before a closing bracket. Remove it.'],
]

/** Looks for the usual mistakes outside the row's strings. */
function causeOf(defect: Defect, text: Buffer | undefined, width: number): string {
  if (defect.type === 'wrongLength') return `This row has ${count(defect.fields, 'field')}, and should have ${width}.`
  const searched = defect.type === 'notJson' ? SEARCHED_BYTES : defect.type === 'notAnObject' ? '```'.length : 0
  const syntax = text?.toString('latin1', 0, searched).replace(STRING, '""') ?? ''
  return CAUSES.find(([pattern]) => pattern.test(syntax))?.[1] ?? MESSAGES[defect.type]
}

/** `width` is the number of fields in a row of a CSV file. */
export function describeProblem(problem: RowProblem, text: Buffer | undefined, width: number): string {
  const { defect, line, lastLine, fromByte } = problem
  const cause = causeOf(defect, text, width)
  if (lastLine > line) return `${cause} Lines ${line} to ${lastLine} were skipped.`
  return fromByte === null ? cause : `${cause} The rest of the line, from byte ${fromByte}, was skipped.`
}
