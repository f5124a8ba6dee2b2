// Names the formats that are mistaken for JSON. Each `head` has one character for each byte.

const CONVERT = 'Convert it to NDJSON, with one JSON object on each line.'
const UNPACK = 'Unpack it first. Only gzip is read directly.'

const SIGNATURES: [signature: string, format: string, fix: string, offset?: number][] = [
  ['PAR1', 'a Parquet file', CONVERT],
  ['Obj\x01', 'an Avro file', CONVERT],
  ['ORC\n', 'an ORC file', CONVERT],
  ['ARROW1', 'an Arrow file', CONVERT],
  ['SQLite format 3\0', 'a SQLite database', CONVERT],
  ['%PDF-', 'a PDF file', CONVERT],
  ['{\\rtf', 'an RTF document', 'Save it as plain text.'],
  ['\xd0\xcf\x11\xe0', 'an Excel or Word file', CONVERT],
  ['PK\x03\x04', 'a zip archive or an Excel workbook', 'Unpack an archive first, and convert a workbook to NDJSON.'],
  ['\x28\xb5\x2f\xfd', 'a zstd file', UNPACK],
  ['BZh', 'a bzip2 file', UNPACK],
  ['\xfd7zXZ\0', 'an xz file', UNPACK],
  ['7z\xbc\xaf', 'a 7z archive', UNPACK],
  ['\x1f\x8b', 'a file that was gzipped twice', 'Unpack it once.'],
  ['ustar\0', 'a tar archive', UNPACK, 257],
  ['ustar  \0', 'a tar archive', UNPACK, 257],
  ['\xff\xfe\0\0', 'UTF-32 text', 'Save it as UTF-8.'],
  ['\0\0\xfe\xff', 'UTF-32 text', 'Save it as UTF-8.'],
]

const otherFormat = (format: string, fix: string) =>
  new Error(`This looks like ${format}, which cannot be read. ${fix}`)

export const startsAsJson = (head: string) => /^(\xef\xbb\xbf)?\s*[{[]/.test(head)

export function checkBinaryFormat(head: string): void {
  const [, format, fix] = SIGNATURES.find(([signature, , , offset]) => head.startsWith(signature, offset)) ?? []
  if (format && fix) throw otherFormat(format, fix)
}

/** One line that starts as JSON is enough to pass, so that a bad first line does not cost the file. */
export function checkTextFormat(head: string, isWholeFile: boolean): void {
  const lines = head.split(/[\r\n]+/).filter((line) => /\S/.test(line.replace(/^\xef\xbb\xbf/, '')))
  const [first] = lines
  if (first === undefined || lines.some(startsAsJson) || head.startsWith('\x1e')) return
  if (head.includes('\0')) throw otherFormat('binary data', CONVERT)
  if (lines.length === 1 && !isWholeFile) return
  if (/^(\xef\xbb\xbf)?\s*</.test(first)) throw otherFormat('XML or HTML', CONVERT)
  // The tail of a row, or a row behind a log prefix, has commas too.
  const isDelimited = (delimiter: RegExp) => lines.slice(0, 5).some((line) => delimiter.test(line)) && !/":/.test(first)
  if (isDelimited(/\t/)) throw otherFormat('TSV', CONVERT)
  if (isDelimited(/[,;|]/)) throw otherFormat('CSV', CONVERT)
  throw new Error(`This is not JSON: no line starts with { or [. ${CONVERT}`)
}
