// Finds the header among a file's first rows. A title may stand above it.
import { isNamedAsTime } from '../kinds'
import { unsettled } from '../source'
import { type Row, usualWidth } from './separator'

/** A second header is looked for among this many rows. */
const NEARBY_ROWS = 20
/** Details such as "Exported by, Anna" take up to this many lines. */
const MOST_DETAILS = 8
const MOST_WIDE_DETAILS = 2
const NUMBER_OR_DATE = /^[-+\u2212(]?(?:[A-Z]{0,2}\p{Sc} ?)?[.,]?\d[\d\s.,:/'TZ+-]*(?:[AP]M|[%)]|\p{Sc}|e[-+]?\d+)?$/iu
/** Anything may follow these, such as the name of a zone. */
const DATE_START =
  /^(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ,]+\d|\d\d?[-/. ]+[a-z]{3,9}[-/., ]+\d{2,4}\b|[a-z]{3,9}\.? +\d\d?,? \d{4})/i
const OTHER_VALUE = /^(?:true|false|\S+@\S+\.\w+|https?:\/\/\S+|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/i
const YEAR = /^(?:19|20)\d\d$/
const MISSING = /^(?:n\/?a|null|nan|none|nil|tb[ad]|-+|\?|#.*|\\n|)$/i
/** These stand in for a number or a date, and may also name a column. */
const PLACEHOLDER = /^(?:unknown|pending|free|n\.?d\.?|bdl|< ?\d[\d.,]*)$/i
/** These are the days from 1982 to 2064. */
const DAY_NUMBER = /^[345]\d{4}(?:[.,]\d+)?$/
const LONGEST_VALUE = 300

const isValue = (field: string) =>
  field.length < LONGEST_VALUE && [NUMBER_OR_DATE, DATE_START, OTHER_VALUE].some((pattern) => pattern.test(field))
const filledIn = ({ fields }: Row) => fields.filter(Boolean).length
const below = (rows: Row[], row: Row) => rows.slice(rows.indexOf(row) + 1)
const followsGap = (rows: Row[], row: Row) => row.line > (rows[rows.indexOf(row) - 1]?.lastLine ?? row.line) + 1

function isMostly(rows: Row[], column: number, test: (field: string) => boolean): boolean {
  const fields = rows
    .map((row) => row.fields[column] ?? '')
    .filter((field) => !MISSING.test(field) && !PLACEHOLDER.test(field))
  return fields.filter(test).length * 2 > fields.length
}

/** Years name the columns of many a table, unless years stand below them too. */
function hasValues(rows: Row[], row: Row): boolean {
  const isYearName = (field: string, column: number) =>
    YEAR.test(field) && !isMostly(below(rows, row), column, (other) => YEAR.test(other))
  return row.fields.some((field, column) => isValue(field) && !isYearName(field, column))
}

const isWordOverValues = (rows: Row[], row: Row, column: number) =>
  !MISSING.test(row.fields[column] ?? '') && isMostly(below(rows, row), column, isValue)

/** How many of its fields are words above a column of numbers or dates. A row that has such values has none. */
const wordsOverValues = (rows: Row[], row: Row) =>
  hasValues(rows, row) ? 0 : row.fields.filter((_, column) => isWordOverValues(rows, row, column)).length

/** A header may start with the mark too, as `#Sample ID` or a lone `#` does, and then has a name for each column. */
function isComment(row: Row, used: number): boolean {
  const start = filledIn(row) === used ? /^#(?:[ #]|.*: |\S+ \S+ )/ : filledIn(row) === 1 ? /^#/ : /^#./
  return start.test(row.fields[0] ?? '')
}

const uncommentedAbove = (rows: Row[], header: Row, used: number) =>
  rows.filter((row) => row.line < header.line && !isComment(row, used))

/** Whether rows are a table in their own right, and so more than details about the one below them. */
function isTable(rows: Row[]): boolean {
  if (rows.length > NEARBY_ROWS || rows.filter((row) => filledIn(row) > 2).length > MOST_WIDE_DETAILS) return true
  const [first, ...others] = rows
  const names = first?.fields.slice(0, filledIn(first)) ?? []
  const hasOnlyValues = (_: string, column: number) => others.every(({ fields }) => isValue(fields[column] ?? ''))
  return others.length > 2 && names.every(Boolean) && names.some(hasOnlyValues)
}

/** Rows much narrower than the table below are usually details, which have a label and one value, or are sentences. */
function isNarrowTable(rows: Row[]): boolean {
  const isSentence = (row: Row) => filledIn(row) === 1 && row.fields.join('').split(' ').length > 3
  const isUnlabelled = ({ fields }: Row) => isValue(fields.find(Boolean) ?? '') || fields.filter(isValue).length > 1
  return rows.filter((row) => !isSentence(row)).length > NEARBY_ROWS || rows.filter(isUnlabelled).length > 2
}

/** The row that is most like a header. `used` is how many columns the table has. */
function likelyHeader(rows: Row[], used: number): Row {
  // A title fills few of the columns.
  const first = rows.find((row) => filledIn(row) * 2 > used) ?? (rows[0] as Row)
  let header = first
  // Details such as "Exported by, Anna" fill two, which may be most of them.
  const isWide = (row: Row) => filledIn(row) > 2
  const wide = rows.find(isWide)
  if (wide && filledIn(wide) === used && !isWide(header) && !hasValues(rows, wide)) {
    const later = below(rows, wide)
    if (followsGap(rows, wide) || later.filter(isWide).length * 2 > later.length) header = wide
  }
  // The details above a bank's statement may fill more, but not every column.
  const full = rows.find((row) => filledIn(row) === used)
  if (full && followsGap(rows, full) && wordsOverValues(rows, full) > 0) header = full
  if (isTable(uncommentedAbove(rows, header, used).filter(({ line }) => line >= first.line))) header = first
  const afterComments = isComment(header, used) && below(rows, header).find((row) => !isComment(row, used))
  if (afterComments && wordsOverValues(rows, afterComments) > 0) header = afterComments
  const unreadable = rows.find(({ line, fields }) => line < header.line && fields.length === 0)
  return unreadable && wordsOverValues(rows, header) === 0 ? unreadable : header
}

/** A line above the header that may itself be the header, of fewer columns or with names missing. */
function rivalAbove(rows: Row[], header: Row, used: number, couldBeOneColumn: boolean): Row | undefined {
  const above = rows[rows.indexOf(header) - 1]
  if (!above || followsGap(rows, header) || wordsOverValues(rows, header) > 0) return undefined
  const isTitle = filledIn(above) === 1 && (above.fields.length > 1 ? used > 2 : !couldBeOneColumn)
  return isTitle || (isComment(above, used) && !hasValues(rows, header)) ? undefined : above
}

/** A line below the header that looks like one too. */
function rivalBelow(rows: Row[], header: Row, used: number): Row | undefined {
  const body = below(rows, header).filter(({ fields }) => String(fields) !== String(header.fields))
  const rival = body.slice(0, NEARBY_ROWS).find((row, index) => {
    const isApart = followsGap(rows, row) && filledIn(row) === used
    if (index > 0 && !isApart) return false
    const words = wordsOverValues(rows, row)
    // A title seldom fills more than two columns, and a word such as "closed" is a value if it comes again.
    const isRepeated = (field: string, column: number) => body.some((it) => it !== row && it.fields[column] === field)
    const isName = (field: string, column: number) => isWordOverValues(rows, row, column) && !PLACEHOLDER.test(field)
    const isNew = (field: string, column: number) => isName(field, column) && !isRepeated(field, column)
    const isAlone = row.fields.filter((field) => !MISSING.test(field)).length === 1
    if (words === 0 || isApart) return words > 0
    return words >= 2 ? row.fields.some(isName) : (used <= 2 || isAlone) && row.fields.some(isNew)
  })
  if (rival || wordsOverValues(rows, header) > 0) return rival

  // In a table of words alone, only comments or an empty line set the header apart from what is above it.
  const afterGaps = body.filter((row) => followsGap(rows, row))
  const start = isComment(header, used) ? body.find((row) => !isComment(row, used)) : afterGaps.at(-1)
  if (!start || start === body.at(-1) || hasValues(rows, start) || followsGap(rows, below(rows, start)[0] as Row))
    return undefined
  const index = body.indexOf(start)
  return isComment(header, used) || (used <= 2 && index < MOST_DETAILS) ? start : undefined
}

/** `couldBeOneColumn` says whether the separators in a row could as well be a part of one value. */
export function findHeader(rows: Row[], couldBeOneColumn: (header: Row) => boolean): Row {
  const width = usualWidth(rows, 2) || 1
  const table = rows.filter(({ fields }) => fields.length === width)
  const used = Array.from({ length: width }).filter((_, column) => table.some(({ fields }) => fields[column])).length
  const header = likelyHeader(rows, used)
  const { line } = header

  const above = rivalAbove(rows, header, used, couldBeOneColumn(header))
  const ifAbove = above && `If line ${above.line} names the columns, give --header-line ${above.line}.`
  if (hasValues(rows, header)) {
    const fix =
      ifAbove ?? `If this line does name them, give --header-line ${line}, or else the number of the line that does.`
    const message = `This line would be the header, and it looks like values. The columns need names. ${fix}`
    throw unsettled(line, message)
  }
  if (above) {
    const doubt = 'This line has fewer names than the rows have fields, so it could be a title.'
    throw unsettled(above.line, `${doubt} If it is, give --header-line ${line}. ${ifAbove}`)
  }
  if (isNarrowTable(uncommentedAbove(rows, header, used))) {
    const fix = `Put each table in a file of its own, or give --header-line ${line} to skip all above it.`
    throw unsettled(line, `This line looks like a header, but the lines above it could be a table too. ${fix}`)
  }
  const second = rivalBelow(rows, header, used)
  if (!second) return header
  throw unsettled(
    second.line,
    `This line looks like a second header, or like units. If it names the columns, give --header-line ${second.line}. ` +
      `To skip it, give --header-line ${line}-${second.lastLine}. If it is a row, give --header-line ${line}.`,
  )
}

/** SQL Server's tools underline the names. One or two dashes may stand for a missing value. */
export const isUnderline = ({ fields }: Row) =>
  fields.every((field) => /^-+$/.test(field)) && fields.join('').length > Math.max(fields.length, 2)

/** A spreadsheet saves a date as its count of days since 1900, unless the cell is formatted as a date. */
export function columnsOfDayNumbers({ fields: names }: Row, rows: Row[]): string[] {
  return names.filter(
    (name, column) => isNamedAsTime(name) && isMostly(rows, column, (field) => DAY_NUMBER.test(field)),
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
