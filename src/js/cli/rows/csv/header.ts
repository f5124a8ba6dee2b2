// Finds the header among a file's first rows. A title may stand above it.
import { defectOfName } from '../../../sql/names'
import { shown } from '../../output'
import { type Problem, Unsettled, unsettled } from '../source'
import { type Row, usualWidth } from './separator'

/** A second header is looked for among this many rows. */
const NEARBY_ROWS = 20
const NUMBER_OR_DATE = /^[-+\u2212(]?[$€£]?\d[\d\s.,:/'TZ+-]*(?:[AP]M|[%)€]|e[-+]?\d+)?$/i
const OTHER_VALUE = /^(?:true|false|\S+@\S+\.\w+|https?:\/\/\S+|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/i
const YEAR = /^(?:19|20)\d\d$/
const MISSING = /^(?:n\/?a|null|nan|none|nil|-+|\?|#.*|\\n|)$/i
const NAME_OF_A_DATE = /date|datum|fecha|time|day$|(?:^|[_ ])at$/i
/** These are the days from 1982 to 2064. */
const DAY_NUMBER = /^[345]\d{4}(?:[.,]\d+)?$/
const LONGEST_VALUE = 300

const isValue = (field: string) =>
  field.length < LONGEST_VALUE && (NUMBER_OR_DATE.test(field) || OTHER_VALUE.test(field))
const filledIn = ({ fields }: Row) => fields.filter(Boolean).length
const below = (rows: Row[], row: Row) => rows.slice(rows.indexOf(row) + 1)
const followsGap = (rows: Row[], row: Row) => row.line > (rows[rows.indexOf(row) - 1]?.lastLine ?? row.line) + 1

function isMostly(rows: Row[], column: number, test: (field: string) => boolean): boolean {
  const fields = rows.map((row) => row.fields[column] ?? '').filter((field) => !MISSING.test(field))
  return fields.filter(test).length * 2 > fields.length
}

/** Years name the columns of many a table, unless years stand below them too. */
function hasValues(rows: Row[], row: Row): boolean {
  const isYearName = (field: string, column: number) =>
    YEAR.test(field) && !isMostly(below(rows, row), column, (other) => YEAR.test(other))
  return row.fields.some((field, column) => isValue(field) && !isYearName(field, column))
}

/** How many of its fields are words above a column of numbers or dates. A row that has such values has none. */
function wordsOverValues(rows: Row[], row: Row): number {
  if (hasValues(rows, row)) return 0
  const later = below(rows, row)
  return row.fields.filter((field, column) => !MISSING.test(field) && isMostly(later, column, isValue)).length
}

export function findHeader(rows: Row[]): Row {
  const width = usualWidth(rows, 2) || 1
  const table = rows.filter(({ fields }) => fields.length === width)
  const used = Array.from({ length: width }).filter((_, column) => table.some(({ fields }) => fields[column])).length

  // A title fills few of the columns. Details such as "Exported by, Anna" fill two, which may be most of them.
  let header = rows.find((row) => filledIn(row) * 2 > used) ?? (rows[0] as Row)
  const wide = rows.find((row) => filledIn(row) > 2)
  if (wide && filledIn(wide) === used && filledIn(header) <= 2 && !hasValues(rows, wide)) {
    if (followsGap(rows, wide) || wordsOverValues(rows, wide) > 0) header = wide
  }
  const unreadable = rows.find(({ line, fields }) => line < header.line && fields.length === 0)
  if (unreadable && wordsOverValues(rows, header) === 0) header = unreadable

  const { line } = header
  if (hasValues(rows, header)) {
    const fix = `Add a first line that names the columns. If this line does name them, give --header-line ${line}.`
    throw unsettled(line, `This line would be the header, and it looks like values. ${fix}`)
  }
  const second = below(rows, header)
    .slice(0, NEARBY_ROWS)
    .find((row, index) => {
      const isApart = followsGap(rows, row) && filledIn(row) === used
      if ((index > 0 && !isApart) || String(row.fields) === String(header.fields)) return false
      const words = wordsOverValues(rows, row)
      const isAlone = used > 1 && row.fields.filter((field) => !MISSING.test(field)).length === 1
      return words >= 2 || (words === 1 && (isApart || isAlone))
    })
  if (!second) return header
  throw unsettled(
    second.line,
    `This line looks like a second header, or like units. If it names the columns, give --header-line ${second.line}. ` +
      `To skip it, give --header-line ${line}-${second.lastLine}. If it is a row, give --header-line ${line}.`,
  )
}

/** A spreadsheet saves a date as its count of days since 1900, unless the cell is formatted as a date. */
export function columnsOfDayNumbers({ fields: names }: Row, rows: Row[]): string[] {
  return names.filter(
    (name, column) => NAME_OF_A_DATE.test(name) && isMostly(rows, column, (field) => DAY_NUMBER.test(field)),
  )
}

/** Many programs end each row, or only the header, with a separator. */
export function widthOf({ fields: names }: Row, rows: Row[]): number {
  const width = usualWidth(rows)
  const areEmptyFrom = (column: number, fields: string[]) => !fields.slice(column).some(Boolean)
  const agrees =
    areEmptyFrom(width, names) &&
    rows.every(({ fields }) => fields.length !== width || areEmptyFrom(names.length, fields))
  return agrees && width > 0 ? width : names.length
}

/** `hasContent` says for each column whether any row has a value in it. One that has none needs no name. */
export function checkNames({ line, fields: names }: Row, hasContent: boolean[]): void {
  const firstWithName = new Map<string, number>()
  const problems = hasContent.flatMap((isNeeded, index): Problem[] => {
    const [name = '', column] = [names[index], index + 1]
    const twin = firstWithName.get(name.toLowerCase())
    if (name !== '' && twin === undefined) firstWithName.set(name.toLowerCase(), column)
    const defect = name.includes('\ufffd') ? 'is not valid text' : defectOfName(name)
    if (name === '') return isNeeded ? [{ line, message: `Column ${column} has values and no name. Give it one.` }] : []
    if (defect) return [{ line, message: `The name of column ${column} ${defect}. Choose another.` }]
    if (twin === undefined) return []
    const sameName = names[twin - 1] === name ? '' : ', since Snowflake ignores case'
    return [{ line, message: `Columns ${twin} and ${column} are both named ${shown(name)}${sameName}. Rename one.` }]
  })
  const last = problems.at(-1)
  if (!last) return
  last.message += ' If the names are on another line, give --header-line.'
  throw new Unsettled(problems)
}
