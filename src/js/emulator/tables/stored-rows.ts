import { forEachRow } from '../ndjson'
import { decode, type EncodedBody } from '../payload'
import type { Field, Layout } from './layout'

/** Rows that a table took. They are kept as they were sent, and converted again whenever they are read. */
export interface StoredRows {
  body: EncodedBody
  /** Absent if the rows were not checked against columns. */
  layout: Layout | undefined
  isCsv: boolean
}

export function linesOf({ body }: StoredRows): string[] {
  const lines: string[] = []
  const ndjson = decode(body)
  forEachRow(ndjson, (start, end) => lines.push(ndjson.toString('utf8', start, end)))
  return lines
}

/** The fields of each row, or undefined if the rows were not checked against columns. */
export function fieldsOf(rows: StoredRows): Field[][] | undefined {
  const { layout, isCsv } = rows
  return layout && linesOf(rows).map((line) => layout.store(line, isCsv).fields)
}
