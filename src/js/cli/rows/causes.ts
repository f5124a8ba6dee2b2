// Says why text is not a row, without quoting it.
import type { Defect, RowProblem } from '../../native/messages'
import { count } from '../common'

/** Naming a cause is a courtesy, so a large row is not searched to its end. */
export const SEARCHED_BYTES = 64 * 1024
const STRING = /"(?:[^"\\\n]|\\.)*"?/g
const NOT_JSON = 'This is not valid JSON. Check its quotes, commas and brackets.'

const TOO_LARGE = 'This row is too large: one may have 15 MiB, and 4 MB once compressed.'

type Messages = Record<Exclude<Defect['type'], 'wrongLength'>, string>
/** The messages that are different for one format. */
export type Causes = Partial<Messages>

export const JSON_CAUSES: Causes = { tooLarge: `${TOO_LARGE} If it wraps an array of rows, name that with --rows-at.` }
export const PARQUET_CAUSES: Causes = { notUnicode: 'A string in this row is not valid UTF-8.' }

const MESSAGES: Messages = {
  notUnicode: 'This has bytes that are not valid UTF-8 or UTF-16. Save the file as UTF-8.',
  tooLarge: TOO_LARGE,
  tooDeep: 'This row is nested more than 128 levels deep.',
  notAnObject: 'This is not a JSON object. A row looks like {"COLUMN": 1}.',
  unbalanced: NOT_JSON,
  notJson: NOT_JSON,
  cutShort: 'The input ends in the middle of this row.',
  openArray: 'The array that starts here has no closing ], so the input may be cut short.',
  noRowsAtPath: 'The value that starts here has no array at the path that --rows-at names.',
  brokenWrapper: 'The JSON around the rows is broken or cut short here, so nothing after this was read.',
  badQuotes:
    'A quoted field is not closed, or goes on after its closing quote. A quote within one must be doubled. The lines after this one are read as rows.',
  totals: 'This row at the end looks like a total of the others, so it was left out.',
}

const MISTAKES: [RegExp, string][] = [
  [/^```/, 'This is a Markdown code fence. Remove it.'],
  [/^#|\/\/|\/\*/, 'JSON has no comments. Remove this one.'],
  [/[{[,:]\s*'/, 'JSON has no single-quoted strings. Use double quotes.'],
  [/[:,[]\s*-?(NaN|Infinity)\b/, 'JSON has no NaN or Infinity. Write null or a string.'],
  [/,\s*[}\]]/, 'JSON allows no comma before a closing bracket. Remove it.'],
]

export interface Wording {
  /** The number of fields in a row of a CSV file. */
  width: number
  causes: Causes
}

/** Looks for the usual mistakes outside the row's strings. */
function causeOf(defect: Defect, text: Buffer | undefined, { width, causes }: Wording): string {
  if (defect.type === 'wrongLength') return `This row has ${count(defect.fields, 'field')}, and should have ${width}.`
  const searched = defect.type === 'notJson' ? SEARCHED_BYTES : defect.type === 'notAnObject' ? '```'.length : 0
  const syntax = text?.toString('latin1', 0, searched).replace(STRING, '""') ?? ''
  return MISTAKES.find(([pattern]) => pattern.test(syntax))?.[1] ?? causes[defect.type] ?? MESSAGES[defect.type]
}

export function describeProblem(problem: RowProblem, text: Buffer | undefined, wording: Wording): string {
  const { defect, line, lastLine, fromByte } = problem
  const cause = causeOf(defect, text, wording)
  if (lastLine > line) return `${cause} Lines ${line} to ${lastLine} were skipped.`
  return fromByte === null ? cause : `${cause} The rest of the line, from byte ${fromByte}, was skipped.`
}
