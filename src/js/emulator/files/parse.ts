import { gunzipSync } from 'node:zlib'
import { parse } from 'csv-parse/sync'
import { parseObject } from '../json'
import { forEachRow } from '../ndjson'

/** One row of a file as JSON text, or why it could not be read. */
export type ParsedRow = { line: number; json: string; error?: undefined } | { line: number; error: string }

export const isCsvName = (path: string) => /\.csv(\.gz)?$/i.test(path)

function parseNdjson(text: Buffer): ParsedRow[] {
  const rows: ParsedRow[] = []
  forEachRow(text, (start, end, line) => {
    const json = text.toString('utf8', start, end)
    rows.push(parseObject(json) ? { line, json } : { line, error: 'Error parsing JSON: the line is not one object.' })
  })
  return rows
}

/** Every value is a string, except that a bare empty field is null. */
function parseCsv(text: Buffer): ParsedRow[] {
  const rows: ParsedRow[] = []
  let header: string[] | undefined
  parse(text, {
    record_delimiter: ['\n', '\r\n'],
    relax_column_count: true,
    cast: (value, { quoting }) => (value === '' && !quoting ? null : value),
    on_record(record: string[], { lines: line }) {
      if (!header && !record.every(Boolean)) throw new Error('A column has no name.')
      if (!header) header = record
      else if (record.length !== header.length) rows.push({ line, error: 'The row and the header differ in length.' })
      else rows.push({ line, json: JSON.stringify(Object.fromEntries(header.map((name, at) => [name, record[at]]))) })
      return null
    },
  })
  return rows
}

/** The name decides the format, and the first bytes the compression. An unreadable file is one bad row. */
export function parseFile(path: string, bytes: Buffer | undefined): ParsedRow[] {
  if (!bytes) return [{ line: 1, error: `Remote file '${path}' was not found.` }]
  try {
    const text = bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes
    return isCsvName(path) ? parseCsv(text) : parseNdjson(text)
  } catch {
    return [{ line: 1, error: 'The file is not valid gzip or CSV.' }]
  }
}
