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
import { checkNames, columnsOfDayNumbers, findHeader, widthOf } from './header'
import { readingsOf } from './readings'
import { findSeparator, type Head, rowsOf, separatorLineOf } from './separator'

const HEAD_BYTES = 2 ** 20

function findTable(head: Head, isCalledCsv: boolean, options: ReadOptions) {
  const stated = separatorLineOf(head)
  const [namesLine, lastHeaderLine = 0] = options.headerLine ?? []
  const topLine = namesLine ?? (stated ? 2 : 1)
  const separator = stated ?? options.separator ?? findSeparator(head, topLine) ?? (isCalledCsv ? ',' : undefined)
  if (separator === undefined) throw new Error(NO_TABLE)

  const rows = rowsOf(head, separator, topLine)
  const [top] = rows
  if (namesLine && top?.line !== namesLine)
    throw unsettled(namesLine, 'No header starts on this line. Check --header-line.')
  if (!top && !head.isWhole) throw new Error('No row ends within its first megabyte. Check its quotes and line ends.')
  if (!top) return undefined
  const header = namesLine ? top : findHeader(rows)
  if (header.fields.length === 0) throw unsettled(header.line, 'The header cannot be read. Check its quotes.')
  if (header !== top) options.note(`Line ${header.line} is its header, and the lines above are skipped.`)

  const text = head.text
    .split(/\r\n?|\n/, header.lastLine)
    .slice(header.line - 1)
    .join('\n')
    .replace(/^\ufeff/, '')
  const laterNames = text.split(separator).slice(1).filter(Boolean)
  const isPadded = laterNames.length > 0 && laterNames.every((name) => name.startsWith(' '))
  const firstLine = Math.max(header.lastLine, lastHeaderLine) + 1
  const body = rows.filter(({ line }) => line >= firstLine)
  for (const name of columnsOfDayNumbers(header, body)) {
    const fix = 'If so, format the cells as dates and save the file again.'
    options.note(`${shown(name)} may hold a spreadsheet's numbers for days, which a date column would misread. ${fix}`)
  }
  const layout: Layout = {
    dialect: { separator: separator.charCodeAt(0), hasQuotes: true, isPadded },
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
  if (survey.badQuotes === 0 || !mayLackQuotes) return { layout, survey }
  const plain = { ...layout, dialect: { ...layout.dialect, hasQuotes: false } }
  const other = await surveyOf(utf8(), plain)
  if (other.wrongLengths > survey.wrongLengths) return { layout, survey }
  options.note('Its quotes do not pair up, so they are taken as a part of the values.')
  return { layout: plain, survey: other }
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
  const table = findTable({ text, isWhole }, isCalledCsv, options)
  if (!table) return { async *blocks() {} }

  const mayLackQuotes = '\t|'.includes(table.separator) && !table.text.includes('"')
  const { layout, survey } = await surveyWithQuotesOrNone(utf8, table.layout, mayLackQuotes, options)
  if (!isCalledCsv && survey.wrongLengths + survey.badQuotes > 2 * survey.rows + 1) throw new Error(NO_TABLE)
  checkNames(
    table.header,
    survey.columns.map(({ filled }) => filled > 0),
  )
  const readings = readingsOf({ ...layout, separator: table.separator }, survey.columns, options)
  for (const column of options.text ?? []) {
    const isThere = layout.names.some((name) => name.toLowerCase() === column.toLowerCase())
    if (!isThere) options.note(`It has no column ${shown(column)}, which --text names.`)
  }
  if (survey.repeatedHeaders > 0)
    options.note(`Its header comes ${count(survey.repeatedHeaders, 'more time')}, and is skipped.`)

  const format = { type: 'csv', layout: { ...layout, totalsLine: survey.totalsLine }, readings } as const
  return { header: table.text, blocks: (onBytes) => readBlocks(utf8(onBytes), format, options.keepsRefused) }
}
