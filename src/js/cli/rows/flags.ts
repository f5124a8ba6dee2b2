// The flags that settle what a file leaves open. `send` and `init` share them.
import { type Command, InvalidArgumentError, Option } from 'commander'
import type { DateOrder, DecimalMark } from '../../native/messages'

export interface ReadFlags {
  rowsAt?: string
  separator?: string
  /** The line with the names, and the last line that is no row. */
  headerLine?: [first: number, last: number]
  /** Whether a quote at the start of a field opens it. */
  quotes?: boolean
  encoding?: string
  dates?: DateOrder
  firstYear?: number
  decimal?: DecimalMark
  text?: string[]
}

export const DATE_ORDERS: DateOrder[] = ['dmy', 'mdy', 'ymd']

function parsePath(text: string): string {
  // Paths in jq and JSONPath start and end so.
  const path = text.replace(/^\$?\./, '').replace(/\[\*?\]$/, '')
  if (path !== '') return path
  throw new InvalidArgumentError('Give the keys that lead to the array, with dots between them, such as data.items.')
}

function parseSeparator(text: string): string {
  const separator = /^(tab|\\t)$/i.test(text) ? '\t' : text
  if (/^[^\w"\r\n\x80-\uffff]$/.test(separator)) return separator
  throw new InvalidArgumentError("Give one punctuation mark, such as ';', or the word tab.")
}

function parseHeaderLine(text: string): [number, number] {
  const [, first = 0, last = first] = (/^(\d{1,6})(?:-(\d{1,6}))?$/.exec(text) ?? []).map(
    (part) => part && Number(part),
  )
  if (first && last && last >= first) return [first, last]
  throw new InvalidArgumentError('Give a line number, such as 3, or 3-4 to skip the line below the names too.')
}

function parseEncoding(label: string): string {
  try {
    return new TextDecoder(label).encoding
  } catch {
    throw new InvalidArgumentError('Give a name such as windows-1250, windows-1251, macintosh, shift_jis or gbk.')
  }
}

function parseYear(text: string): number {
  if (/^[12]\d{3}$/.test(text)) return Number(text)
  throw new InvalidArgumentError('Give a year of four digits, such as 1970.')
}

export function readOptions(): Option[] {
  const forCsv = [
    new Option('--separator <character>', 'what stands between fields, such as ";" or tab').argParser(parseSeparator),
    new Option('--header-line <number>', 'the line with the column names').argParser(parseHeaderLine),
    new Option('--quotes', 'a field in quotes may hold separators and line breaks'),
    new Option('--no-quotes', 'a quote is an ordinary character'),
    new Option('--encoding <name>', 'the encoding of a file that is not Unicode').argParser(parseEncoding),
    new Option('--dates <order>', 'the order of day, month and year').choices(DATE_ORDERS),
    new Option('--first-year <year>', 'the earliest year that two digits can mean').argParser(parseYear),
    new Option('--decimal <mark>', 'the decimal mark').choices(['point', 'comma']),
    new Option('--text <column>', 'leave this column as it is written; may be repeated').argParser(
      (column, earlier: string[] = []) => [...earlier, column],
    ),
  ]
  return [
    new Option('--rows-at <path>', 'the array of rows within a JSON object, such as data.items').argParser(parsePath),
    ...forCsv.map((option) => option.helpGroup('Options for a CSV file that leaves something open:')),
  ]
}

export function withReadOptions(command: Command): Command {
  return readOptions().reduce((result, option) => result.addOption(option), command)
}
