import { isUtf8 } from 'node:buffer'
import { gunzipSync } from 'node:zlib'
import { parse } from 'csv-parse/sync'
import { parseObject } from '../json'
import { forEachRow } from '../ndjson'

/** One row of a file as JSON text, or why it could not be read. */
export type ParsedRow = { line: number; json: string; error?: undefined } | { line: number; error: string }

const NOT_UTF8 = 'Invalid UTF8 detected in the row.'
const BYTE_ORDER_MARK = Buffer.from('\ufeff')

export const isCsvName = (path: string) => /\.csv(\.gz)?$/i.test(path)

function parseNdjson(text: Buffer): ParsedRow[] {
  const rows: ParsedRow[] = []
  forEachRow(text, (start, end, line) => {
    if (!isUtf8(text.subarray(start, end))) return void rows.push({ line, error: NOT_UTF8 })
    const json = text.toString('utf8', start, end)
    rows.push(parseObject(json) ? { line, json } : { line, error: 'Error parsing JSON: the line is not one object.' })
  })
  return rows
}

function checkHeader(names: string[]): string[] {
  if (names.every(Boolean) && new Set(names).size === names.length) return names
  throw new Error('A column has no name, or the name of another.')
}

/** Every value is a string, except that a bare empty field is null. */
function parseCsv(text: Buffer): ParsedRow[] {
  const rows: ParsedRow[] = []
  let header: string[] | undefined
  let recordStart = 0
  parse(text, {
    record_delimiter: ['\n', '\r\n'],
    relax_column_count: true,
    cast: (value, { quoting }) => (value === '' && !quoting ? null : value),
    on_record(record: string[], { lines: line, bytes: recordEnd }) {
      const isText = isUtf8(text.subarray(recordStart, recordEnd))
      recordStart = recordEnd
      if (!header && !isText) throw new Error('The header is not UTF-8.')
      if (!header) header = checkHeader(record)
      else if (!isText) rows.push({ line, error: NOT_UTF8 })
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
    const plain = bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes
    const text = BYTE_ORDER_MARK.equals(plain.subarray(0, 3)) ? plain.subarray(3) : plain
    return isCsvName(path) ? parseCsv(text) : parseNdjson(text)
  } catch {
    return [{ line: 1, error: 'The file is not valid gzip or CSV.' }]
  }
}
