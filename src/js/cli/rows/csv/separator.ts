// Finds the separator from a file's first records.
import { addon } from '../../../core'
import type { HeadRecord } from '../../../native/messages'
import { unsettled } from '../source'

const SEPARATORS = ['\t', ';', '|', ',']
/** No text has this control character, so that each line is one field. */
export const NO_SEPARATOR = '\x1f'
const HEAD_RECORDS = 200
/** A separator is considered if it fits this share of the lines that the best one fits. */
const CLOSE_SHARE = 0.6
/** Excel reads the separator from such a first line. */
const SEPARATOR_LINE = /^\ufeff?"?sep=([^\w"\r\n\x80-\uffff])"?[,;\t]*[\r\n]/i

export interface Head {
  text: string
  isWhole: boolean
  hasQuotes: boolean
}

export interface Row {
  line: number
  lastLine: number
  /** They are trimmed. There are none if the record cannot be read. */
  fields: string[]
}

export function rowsOf({ text, isWhole, hasQuotes }: Head, separator: string, firstLine: number): Row[] {
  const dialect = JSON.stringify({ separator: separator.charCodeAt(0), hasQuotes, isPadded: false })
  const records: HeadRecord[] = JSON.parse(addon().headRecords(text, isWhole, dialect, firstLine, HEAD_RECORDS))
  return records.map((record) => ({ ...record, fields: record.fields?.map((field) => field.trim()) ?? [] }))
}

/** The commonest number of fields, or in a tie the first. It is zero if no row has `least`. */
export function usualWidth(rows: Row[], least = 1): number {
  const counts = new Map<number, number>()
  for (const { fields } of rows)
    if (fields.length >= least) counts.set(fields.length, (counts.get(fields.length) ?? 0) + 1)
  return [...counts].sort(([, a], [, b]) => b - a)[0]?.[0] ?? 0
}

const linesIn = (rows: Row[]) => rows.reduce((sum, { line, lastLine }) => sum + lastLine - line + 1, 0)

/** How well a separator makes a table of the rows, if it does at all. */
function fitOf(separator: string, rows: Row[]) {
  const width = usualWidth(rows, 2)
  const fits = (row: Row | undefined) => width > 0 && row?.fields.length === width
  const [fitting, first] = [rows.filter(fits), rows.findIndex(({ fields }) => fields.length > 1)]
  const unsplit = rows.slice(first).filter(({ fields }) => fields.length === 1)
  // In a file of one column, a few values may have the mark.
  const isChance = first > 0 && (fitting.length < 2 || unsplit.length >= fitting.length)
  if (width === 0 || isChance) return []
  const start = rows.find((row, index) => fits(row) && fits(rows[index + 1])) ?? (fitting[0] as Row)
  return [{ separator, share: linesIn(fitting) / linesIn(rows), startLine: start.line }]
}

export const separatorLineOf = ({ text }: Head) => SEPARATOR_LINE.exec(text)?.[1]

/** It gives nothing for a file of one column. With `isHeader`, the first line is known to hold the names. */
export function findSeparator(head: Head, firstLine: number, isHeader: boolean): string | undefined {
  const fits = SEPARATORS.flatMap((separator) => {
    const rows = rowsOf(head, separator, firstLine)
    return isHeader && rows[0]?.fields.length === 1 ? [] : fitOf(separator, rows)
  })
  const close = fits.filter(({ share }) => share >= CLOSE_SHARE * Math.max(...fits.map((fit) => fit.share)))
  // Prose has a space after its commas, and a number has digits around them.
  const areCommasInValues = close.length > 1 && !/\D,\S|,[^\d\s]/.test(head.text)
  const likely = close.filter(({ separator }) => separator !== ',' || !areCommasInValues)
  // A mark that only the values have does not divide the header, so its table starts later.
  const startLine = Math.min(...likely.map((fit) => fit.startLine))
  const [best, rival] = likely.filter((fit) => fit.startLine === startLine).map(({ separator }) => separator)
  if (best === '\t' || rival === undefined) return best
  const fix = `Give --separator '${best}' or --separator '${rival}'.`
  throw unsettled(startLine, `Both "${best}" and "${rival}" could separate the fields. ${fix}`)
}
