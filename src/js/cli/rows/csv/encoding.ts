// A CSV file without a byte-order mark does not say how it is encoded.
import { isAscii, isUtf8 } from 'node:buffer'
import type { Pieces } from '../input'
import { type ReadOptions, unsettled } from '../source'

/** After this many good ones, a file is UTF-8 and any bad bytes are faults of their rows. */
const CONVINCING_RUNS = 1000
const MOST_CARRIED_BYTES = 4096
const RUN = /[\x80-\xff]+/g
/** In Windows-1252, a word that ends in `ß“` or `É®` happens to be valid UTF-8, with a letter of a rare script. */
const VALID_BY_CHANCE =
  /(?:^.?[a-zA-Z]\xdf|^[A-Z]{2}[\xc7\xc9\xcb\xd2-\xdd])[\x85\x91-\x97\x99\xa0\xa9\xab\xae\xb0\xbb]$/
/** Windows-1252 lacks these bytes. */
const UNDEFINED = /[\x81\x8d\x8f\x90\x9d]/
/** Its small letters, and the spaces, dashes and apostrophes that may stand within a word. */
const WITHIN_WORDS = /^[\xdf-\xf6\xf8-\xff\x9a\x9c\x9e\x85\x91-\x97\x99\xa0\xa9\xad\xae\xb0\xb4\xb7\xd7]+$/
/** A capital may follow an apostrophe, as in `L’Île`. */
const ELIDED = /\x92[\xc0-\xdd]/

/** Other scripts give long runs, and other Western code pages put symbols and capitals within words. */
function isUnlikeWindows1252(before: string, run: string, after: string): boolean {
  const isWithinWord = /[a-z]$/i.test(before) && /[a-z]/.test(after)
  return (
    UNDEFINED.test(run) ||
    (run.length >= 4 && !/^(.)\1*$/.test(run)) ||
    (isWithinWord && !WITHIN_WORDS.test(run.replace(ELIDED, '\x92')))
  )
}

/** No piece ends within a run. */
async function* withWholeRuns(pieces: Pieces): AsyncGenerator<Buffer> {
  let carried = Buffer.alloc(0)
  for await (const piece of pieces) {
    const bytes = carried.length > 0 ? Buffer.concat([carried, piece]) : piece
    let end = bytes.length
    while (end > 0 && (bytes[end - 1] as number) >= 0x80) end--
    // A very long run is cut before a byte that can start a character.
    if (bytes.length - end > MOST_CARRIED_BYTES) end = bytes.findLastIndex((byte) => byte >= 0xc0)
    if (end <= 0 && bytes.length > MOST_CARRIED_BYTES) end = bytes.length
    carried = Buffer.from(bytes.subarray(end))
    yield bytes.subarray(0, end)
  }
  yield carried
}

export async function findEncoding(pieces: Pieces, { encoding, note }: ReadOptions): Promise<string> {
  const runs = { valid: 0, invalid: 0, unusual: 0, either: 0 }
  for await (const bytes of withWholeRuns(pieces)) {
    if (isAscii(bytes)) continue
    const text = bytes.toString('latin1')
    for (const { 0: run, index } of text.matchAll(RUN)) {
      const [before, after] = [text.slice(Math.max(index - 2, 0), index), text.charAt(index + run.length)]
      const isValid = run.length > 1 && isUtf8(Buffer.from(run, 'latin1'))
      runs[isValid ? (VALID_BY_CHANCE.test(before + run) ? 'either' : 'valid') : 'invalid']++
      if (!isValid && isUnlikeWindows1252(before, run, after)) runs.unusual++
    }
    if (runs.invalid === 0 && runs.valid >= CONVINCING_RUNS) break
    if (runs.invalid > 0 && encoding) break
  }
  if (runs.invalid === 0 && (runs.valid > 0 || runs.either === 0)) {
    if (runs.valid > 0 && encoding && encoding !== 'utf-8') note('It is valid UTF-8, so --encoding is not used.')
    return 'utf-8'
  }
  if (encoding) return encoding
  if (runs.invalid === 0)
    throw unsettled(1, 'The file could be UTF-8 or Windows-1252. Give --encoding utf-8 or --encoding windows-1252.')
  if (runs.valid >= runs.invalid) return 'utf-8'
  if (runs.valid > 0 || runs.unusual * 20 > runs.invalid) {
    const fix = 'Save it as UTF-8, or give --encoding with a name such as windows-1252, windows-1251 or shift_jis.'
    throw unsettled(1, `The file is not UTF-8, and does not look like Windows-1252. ${fix}`)
  }
  note('It is not UTF-8, so it is read as Windows-1252. If it is in another encoding, give --encoding.')
  return 'windows-1252'
}
