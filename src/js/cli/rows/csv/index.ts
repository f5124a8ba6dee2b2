// CSV and TSV as people save them. The whole file is read before its first row is given, because its last row may
// show how the first is meant.
import type { Layout } from '../../../native/messages'
import { count } from '../../common'
import { shown } from '../../output'
import { readBlocks, surveyOf } from '../blocks'
import { headOf, toUtf8 } from '../decode'
import { NO_TABLE } from '../formats'
import type { Input, Pieces } from '../input'
import { type ReadOptions, type Source, unsettled } from '../source'
import { unpack } from '../unpack'
import { findEncoding } from './encoding'
import { columnsOfDayNumbers, findHeader, isUnderline, widthOf } from './header'
import { checkNames } from './names'
import { readingsOf } from './readings'
import { findSeparator, type Head, NO_SEPARATOR, type Row, rowsOf, separatorLineOf } from './separator'

const HEAD_BYTES = 2 ** 20
/** So many lists may be of one length by chance. */
const FEW_ROWS = 5

const textOf = (head: Head, { line, lastLine }: Row) =>
  head.text
    .split(/\r\n?|\n/, lastLine)
    .slice(line - 1)
    .join('\n')
    .replace(/^\ufeff/, '')

function isPadded(text: string, separator: string): boolean {
  const laterNames = text.split(separator).slice(1).filter(Boolean)
  return laterNames.length > 0 && laterNames.every((name) => name.startsWith(' '))
}

function findTable(head: Head, isCalledCsv: boolean, options: ReadOptions) {
  const stated = separatorLineOf(head)
  const [namesLine, lastHeaderLine = 0] = options.headerLine ?? []
  const topLine = namesLine ?? (stated ? 2 : 1)
  const given = stated ?? options.separator
  const ofOneColumn = namesLine ? NO_SEPARATOR : isCalledCsv ? ',' : undefined
  const separator = given ?? findSeparator(head, topLine, namesLine !== undefined) ?? ofOneColumn
  if (separator === undefined) throw new Error(NO_TABLE)

  const rows = rowsOf(head, separator, topLine)
  const [top] = rows
  if (namesLine && top?.line !== namesLine)
    throw unsettled(namesLine, 'No header starts on this line. Check --header-line.')
  if (!top && !head.isWhole) throw new Error('No row ends within its first megabyte. Check its quotes and line ends.')
  if (!top) return undefined
  // A value such as "Smith, John" or "a;b;c" has its own separators.
  const couldBeLists = separator !== ',' && rows.length <= FEW_ROWS && !top.fields[0]?.includes(' ')
  const couldBeOneColumn = (row: Row) =>
    !given && separator !== '\t' && (couldBeLists || row.fields.length < 3 || textOf(head, row).includes(', '))
  const header = namesLine ? top : findHeader(rows, couldBeOneColumn)
  if (header.fields.length === 0)
    throw unsettled(header.line, 'The header cannot be read. Check its quotes. It may have 16,384 names at most.')
  if (header !== top) options.note(`Line ${header.line} is its header, and the lines above are skipped.`)

  const text = textOf(head, header)
  const underline = rows.find((row) => !namesLine && row.line === header.lastLine + 1 && isUnderline(row))
  if (underline) options.note(`Line ${underline.line} only underlines its header, and is skipped.`)
  const firstLine = Math.max((underline ?? header).lastLine, lastHeaderLine) + 1
  const body = rows.filter(({ line }) => line >= firstLine)
  for (const name of columnsOfDayNumbers(header, body)) {
    const fix = 'If so, format the cells as dates and save the file again.'
    options.note(`${shown(name)} may hold a spreadsheet's numbers for days, which a date column would misread. ${fix}`)
  }
  const layout: Layout = {
    dialect: { separator: separator.charCodeAt(0), hasQuotes: head.hasQuotes, isPadded: isPadded(text, separator) },
    names: header.fields,
    width: widthOf(header, body),
    firstLine,
    totalsLine: null,
  }
  return { header, text, separator, layout }
}

/** Databases write TSV without quoting, so that a value may start with a quote that nothing closes. */
async function surveyWithQuotesOrNone(
  utf8: () => Pieces,
  layout: Layout,
  mayLackQuotes: boolean,
  options: ReadOptions,
) {
  const survey = await surveyOf(utf8(), layout)
  const { badQuotes, joinedRowsLine } = survey
  if (!mayLackQuotes || (badQuotes === 0 && joinedRowsLine === null)) return { layout, survey }
  const plain = { ...layout, dialect: { ...layout.dialect, hasQuotes: false } }
  const other = await surveyOf(utf8(), plain)
  if (other.wrongLengths > survey.wrongLengths) return { layout, survey }
  if (badQuotes === 0 && joinedRowsLine !== null) {
    const doubt = 'A quote on this line closes on a later one, but each of those lines could be a row of its own.'
    throw unsettled(joinedRowsLine, `${doubt} If they are, give --no-quotes. If they are one row, give --quotes.`)
  }
  options.note('Its quotes do not pair up, so they are taken as a part of the values.')
  return { layout: plain, survey: other }
}

function checkOtherTable(line: number | null, header: Row, { headerLine, note }: ReadOptions): void {
  if (line === null) return
  const [doubt, fix] = ['looks like the header of another table', 'Put each table in a file of its own']
  const flags = `or give --header-line ${line} to skip all above it. If it is a row, give --header-line ${header.line}.`
  if (!headerLine) throw unsettled(line, `This line ${doubt}. ${fix}, ${flags}`)
  note(`Line ${line} ${doubt}, but is sent as a row. ${fix}.`)
}

export async function openCsv(
  input: Input,
  marked: string | undefined,
  isCalledCsv: boolean,
  options: ReadOptions,
): Promise<Source> {
  await input.pin()
  const encoding = marked ?? (await findEncoding(unpack(input.pieces()), options))
  const utf8 = (onBytes?: (bytes: number) => void) => toUtf8(unpack(input.pieces(onBytes)), encoding)
  const { bytes, isWhole } = await headOf(utf8(), (head) => head.length >= HEAD_BYTES)
  const text = Buffer.from(bytes.slice(0, isWhole ? undefined : HEAD_BYTES), 'latin1').toString()
  const table = findTable({ text, isWhole, hasQuotes: options.quotes ?? true }, isCalledCsv, options)
  if (!table) return { async *blocks() {} }

  const mayLackQuotes = options.quotes === undefined && '\t|'.includes(table.separator) && !table.text.includes('"')
  const { layout, survey } = await surveyWithQuotesOrNone(utf8, table.layout, mayLackQuotes, options)
  // A lone sentence with a comma is more likely an error message than a header.
  const isProse = survey.rows === 0 && layout.dialect.isPadded
  if (!isCalledCsv && (isProse || survey.wrongLengths + survey.badQuotes > 2 * survey.rows + 1))
    throw new Error(NO_TABLE)
  checkNames(
    table.header,
    survey.columns.map(({ filled }) => filled > 0),
  )
  checkOtherTable(survey.otherHeaderLine, table.header, options)
  const readings = readingsOf({ ...layout, separator: table.separator }, survey.columns, options)
  for (const column of options.text ?? []) {
    const isThere = layout.names.some((name) => name.toLowerCase() === column.toLowerCase())
    if (!isThere) options.note(`It has no column ${shown(column)}, which --text names.`)
  }
  if (survey.firstTotalsLine !== survey.totalsLine)
    options.note(
      `Line ${survey.firstTotalsLine} looks like a total. It is sent as a row, and so are any others like it.`,
    )
  if (survey.repeatedHeaders > 0)
    options.note(`Its header comes ${count(survey.repeatedHeaders, 'more time')}, and is skipped.`)

  const format = { type: 'csv', layout: { ...layout, totalsLine: survey.totalsLine }, readings } as const
  return { header: table.text, blocks: (onBytes) => readBlocks(utf8(onBytes), format, options.keepsRefused) }
}
