// Tells a file's format by its content. Each `head` has one character for each byte.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are a part of the formats.

const CONVERT = 'Convert it to CSV, Parquet or NDJSON, which has one JSON object on each line.'
const UNPACK = 'Unpack it first. Only gzip and zstd are read directly.'
const SAVE_AS_CSV = 'Save each sheet as CSV: File, Save As, "CSV UTF-8".'

const SIGNATURES: [signature: string, format: string, fix: string, offset?: number][] = [
  ['Obj\x01', 'an Avro file', CONVERT],
  ['ORC\n', 'an ORC file', CONVERT],
  ['ARROW1', 'an Arrow file', CONVERT],
  ['SQLite format 3\0', 'a SQLite database', CONVERT],
  ['%PDF-', 'a PDF file', CONVERT],
  ['{\\rtf', 'an RTF document', 'Save it as plain text.'],
  ['\xd0\xcf\x11\xe0', 'an Excel workbook', SAVE_AS_CSV],
  ['PK\x03\x04', 'a zip archive or an Excel workbook', `Unpack an archive first. For a workbook: ${SAVE_AS_CSV}`],
  ['\x28\xb5\x2f\xfd', 'a file that was compressed twice', 'Unpack it once.'],
  ['1AY&SY', 'a bzip2 file', UNPACK, 4],
  ['\x04\x22\x4d\x18', 'an LZ4 file', UNPACK],
  ['\xfd7zXZ\0', 'an xz file', UNPACK],
  ['7z\xbc\xaf', 'a 7z archive', UNPACK],
  ['\x1f\x8b', 'a file that was compressed twice', 'Unpack it once.'],
  ['ustar\0', 'a tar archive', UNPACK, 257],
  ['ustar  \0', 'a tar archive', UNPACK, 257],
  ['\xff\xfe\0\0', 'UTF-32 text', 'Save it as UTF-8.'],
  ['\0\0\xfe\xff', 'UTF-32 text', 'Save it as UTF-8.'],
]

const otherFormat = (format: string, fix: string) =>
  new Error(`This looks like ${format}, which cannot be read. ${fix}`)

export const NO_TABLE =
  'This is not JSON, and no separator makes a table of it. If it is CSV, or one column of values, give --separator.'

/** A line that starts so is no record of a CSV file, where a quote within a field is doubled. */
const STARTS_JSON = /^(?:\xef\xbb\xbf)?[ \t\x1e]*(?:\[\s*)?\{\s*"(?!"[^:])/m
const DELIMITED_NAME = /\.(?:csv|tsv|tab|psv)(?:\.(?:gz|zst|zstd))?$/i
const JSON_NAME = /\.(?:json|ndjson|jsonl|geojson)(?:\.(?:gz|zst|zstd))?$/i

export const startsWithBracket = (head: string) => /^(\xef\xbb\xbf)?\s*[{[\x1e]/.test(head)

export const isNamedAsCsv = (path: string) => DELIMITED_NAME.test(path)

export const isNamedAsJson = (path: string) => JSON_NAME.test(path)

/** A header may start with those letters too, and goes on as text. */
export const isParquet = (head: string) => /^PAR[1E](?:$|.{0,3}[\0-\x08\x0e-\x1f])/s.test(head)

export function checkBinaryFormat(head: string): void {
  if (head.startsWith('PK\x03\x04') && /xl\/(?:workbook|worksheets|_rels)|opendocument\.spreadsheet/.test(head))
    throw otherFormat('an Excel workbook or another spreadsheet', SAVE_AS_CSV)
  const [, format, fix] = SIGNATURES.find(([signature, , , offset]) => head.startsWith(signature, offset)) ?? []
  if (format && fix) throw otherFormat(format, fix)
}

/** One line that starts as JSON is enough, so that a bad first line does not cost the file. */
export function textFormatOf(head: string, isWhole: boolean, isCalledCsv: boolean): 'json' | 'csv' {
  const lines = head.split(/[\r\n]+/).filter((line) => /\S/.test(line.replace(/^\xef\xbb\xbf/, '')))
  const [first] = lines
  if (first === undefined) return 'json'
  // Some databases put each name of a header in square brackets.
  if (startsWithBracket(first) && !(isCalledCsv && /^[^[]*\[[^\]{"]+\]/.test(first))) return 'json'
  const hasJson = STARTS_JSON.test(head)
  if (hasJson && !(isCalledCsv && /[,;|\t]/.test(first) && !first.includes('":'))) return 'json'
  if (first.includes('\0') || head.split('\0').length > head.length / 20 + 2) throw otherFormat('binary data', CONVERT)
  if (/^(\xef\xbb\xbf)?\s*<[?!a-z][^,;\t]*>\s*($|<)/i.test(first)) throw otherFormat('XML or HTML', CONVERT)
  if (isCalledCsv) return 'csv'
  // The tail of a row, or a row behind a log prefix, has commas too.
  if (!first.includes('":') && /[,;|\t]|^.{0,4}sep=/.test(first)) return 'csv'
  if (lines.some(startsWithBracket) || (lines.length === 1 && !isWhole)) return 'json'
  if (first.includes('":')) throw new Error(`This is not JSON: no line starts with { or [. ${CONVERT}`)
  return 'csv'
}
