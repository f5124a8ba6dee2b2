// Cuts text into rows. Streaming JSON parsers stop at the first error; this goes on with the next row.
import { isUtf8 } from 'node:buffer'
import { Brackets } from './brackets'
import { causeOf, NOT_AN_OBJECT, NOT_JSON } from './causes'
import { BROKEN, endOfValue, INCOMPLETE } from './scan'

/** `line` counts from 1, and is where the row starts. */
export type RowOrProblem = { line: number; json: string } | { line: number; problem: string }

/** Above what the client takes, so that the client's limit is the one that users meet. */
const MAX_ROW_BYTES = 32 * 2 ** 20
/** An unfinished row is scanned again from its start. Past this size, that waits until the text has doubled. */
const LARGE_ROW_BYTES = 2 ** 20

const NOT_UNICODE = 'This has bytes that are not valid UTF-8 or UTF-16. Save the file as UTF-8.'
const CUT_SHORT = 'The input ends in the middle of this row.'
const TOO_LARGE = 'This row is too large. If it wraps an array of rows, send that array alone.'
const OPEN_ARRAY = 'The array that starts here has no closing ], so the input may be cut short.'

/** Joined files bring their byte-order marks and end-of-file marks along. JSON text sequences have separators. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it skips
const FILLER = /(?:[ \t\n,\x1a\x1e]|\xef\xbb\xbf){0,4096}/y
const BLANKS = /[ \t]*/y
const BLANKS_AND_COMMAS = /[ \t,]*/y
// biome-ignore lint/suspicious/noControlCharactersInRegex: as in FILLER
const MAY_FOLLOW_ROW = /[\n{\x1a\x1e\xef]/
/** Lines that each start an object, and that lead on to nothing. */
const LONE_LINES = /(?:\{[^\n]*[^\s,:[{][ \t]*\n\s*){0,100}/y
const MORE_OF_A_ROW = /[\]}",]|\{[^\n]*\},[ \t]*\n/y

/** A broken row whose end is still being looked for. */
interface BadRow {
  line: number
  lastLine: number
  column: number
  problem: string
  /** Whether it is laid out over several lines, so that a deeper line belongs to it. */
  isBlock: boolean
  isAtLineStart: boolean
  /** Unknown until a second line shows it. A flat row has several lines and no indentation. */
  layout?: 'indented' | 'flat'
  brackets: Brackets
}

/** Takes UTF-8 with LF line ends, one character for each byte. */
export class Splitter {
  line = 1
  #text = ''
  #at = 0
  /** Negative once the start of the line has been dropped from the text. */
  #lineStart = 0
  #scanAtLength = 0
  #hasEnded = false
  #hasLoneRows = false
  #arrayLine: number | undefined
  #badRow: BadRow | undefined
  #found: RowOrProblem[] = []

  push(text: string): RowOrProblem[] {
    this.#text += text
    if (this.#text.length < this.#scanAtLength && !this.#hasEnded) return []
    while (this.#badRow ? this.#skip(this.#badRow) : this.#take());
    this.#text = this.#text.slice(this.#at)
    this.#lineStart -= this.#at
    this.#at = 0
    this.#scanAtLength = this.#text.length > LARGE_ROW_BYTES ? this.#text.length * 2 : 0
    return this.#found.splice(0)
  }

  end(): RowOrProblem[] {
    this.#hasEnded = true
    const found = this.push('\n')
    // That newline is not the input's.
    this.line--
    return this.#arrayLine === undefined ? found : [...found, { line: this.#arrayLine, problem: OPEN_ARRAY }]
  }

  /** Takes one row or bracket. Gives false if that needs more text. */
  #take(): boolean {
    const text = this.#text
    const start = this.#after(FILLER, this.#at)
    if (start > this.#at) return this.#moveTo(start)
    const first = text[start]
    // It may be the start of a byte-order mark.
    if (first === undefined || (first === '\xef' && text.length - start < 3 && !this.#hasEnded)) return false

    const isInArray = this.#arrayLine !== undefined
    if (first === ']' && isInArray) {
      this.#arrayLine = undefined
      return this.#moveTo(start + 1)
    }
    if (first === '[' && !isInArray) {
      const next = text[this.#after(BLANKS, start + 1)]
      if (next === undefined) return false
      // Among NDJSON, `[1, 2]` or `[INFO] started` is one bad line.
      if (this.#hasLoneRows && next !== '{' && next !== '\n') return this.#giveUp(NOT_AN_OBJECT)
      this.#arrayLine = this.line
      return this.#moveTo(start + 1)
    }
    if (first !== '{' && !isInArray) return this.#giveUp(causeOf(text.slice(start, start + 3), NOT_AN_OBJECT))

    const end = endOfValue(text, start)
    if (end === BROKEN) return this.#giveUp(NOT_JSON)
    if (end === INCOMPLETE) {
      if (text.length - start > MAX_ROW_BYTES) return this.#giveUp(TOO_LARGE)
      return this.#hasEnded && this.#giveUp(CUT_SHORT)
    }
    if (!isInArray) {
      // With a brace too many, the start of a row would pass for all of it.
      const next = text[this.#after(BLANKS_AND_COMMAS, end)]
      if (next === undefined) return false
      if (!MAY_FOLLOW_ROW.test(next)) return this.#giveUp(NOT_JSON)
      this.#hasLoneRows = true
    }

    const bytes = text.slice(start, end)
    // A key whose row lost its opening brace. The value on the next line is no row.
    if (bytes.trimEnd().endsWith(':')) return this.#giveUp(NOT_JSON)
    const item = first === '{' ? check(bytes) : { problem: causeOf(bytes, NOT_AN_OBJECT) }
    // Brackets that balance across lines may belong to different rows.
    if ('problem' in item && first === '{' && item.problem !== NOT_UNICODE && bytes.includes('\n'))
      return this.#giveUp(item.problem)
    this.#found.push({ line: this.line, ...item })
    return this.#moveTo(end)
  }

  #giveUp(problem: string): true {
    const { line } = this
    const column = this.#at - this.#lineStart
    this.#badRow = {
      line,
      lastLine: line,
      column,
      problem,
      isBlock: false,
      isAtLineStart: false,
      layout: column > 0 && this.#text[this.#at] === '"' ? 'indented' : undefined,
      brackets: new Brackets(),
    }
    return true
  }

  /** Skips one line of a broken row. */
  #skip(row: BadRow): boolean {
    const text = this.#text
    if (row.isAtLineStart) {
      this.#moveTo(this.#after(BLANKS, this.#at))
      const first = text[this.#at]
      if (first === '\n') return this.#moveTo(this.#at + 1)
      if (first === undefined && !this.#hasEnded) return false
      const goesOn = first !== undefined && this.#goesOn(row, first)
      if (goesOn === undefined) return false
      if (!goesOn) return this.#report(row)
      Object.assign(row, { isBlock: true, isAtLineStart: false, lastLine: this.line })
    }
    const newline = text.indexOf('\n', this.#at)
    const last = text
      .slice(this.#at, newline < 0 ? undefined : newline)
      .trimEnd()
      .at(-1)
    if (last && row.lastLine === row.line) row.isBlock = last === '{' || last === '['
    row.isAtLineStart = newline >= 0
    const end = newline < 0 ? text.length : newline + 1
    if (row.layout !== 'indented') row.brackets.read(text.slice(this.#at, end))
    this.#moveTo(end)
    return newline >= 0
  }

  /**
   * Whether the line that starts with `first` belongs to the broken row, or undefined if that needs more text.
   * Indentation tells, or else the brackets. In doubt it belongs, so that no nested object passes for a row.
   */
  #goesOn(row: BadRow, first: string): boolean | undefined {
    const { brackets } = row
    const isDeeper = this.#at - this.#lineStart > row.column
    if (!row.layout) {
      if (row.isBlock && isDeeper) row.layout = 'indented'
      else if (brackets.expectsKey && !'{[]'.includes(first)) row.layout = 'flat'
      else if (brackets.expectsValue) {
        const isNdjson = this.#isAtNdjson()
        if (isNdjson === undefined) return undefined
        if (!isNdjson) row.layout = 'flat'
      }
    }
    if (row.layout === 'flat' && !brackets.areBalanced) return true
    return first === '"' || first === '}' || (row.isBlock && isDeeper)
  }

  /** Tells the rows after a line that was cut short from the items of a nested array, which have commas and an end. */
  #isAtNdjson(): boolean | undefined {
    const end = this.#after(LONE_LINES, this.#at)
    const seen = this.#text.slice(this.#at, this.#text.lastIndexOf('\n') + 1)
    const hasTwoLines = /\n\s*\S/.test(seen)
    if (!hasTwoLines && !this.#hasEnded && this.#text.length - this.#at <= MAX_ROW_BYTES) return undefined
    MORE_OF_A_ROW.lastIndex = end
    return end > this.#at && !MORE_OF_A_ROW.test(this.#text)
  }

  #report({ line, lastLine, column, problem }: BadRow): true {
    let extent = ''
    if (lastLine > line) extent = ` Lines ${line} to ${lastLine} were skipped.`
    else if (line === this.#arrayLine) {
      extent = ` The rest of the line, from byte ${column + 1}, was skipped.`
      // Its closing bracket may have gone with it.
      this.#arrayLine = this.#hasEnded || this.#text[this.#at] === '[' ? undefined : line
    }
    this.#found.push({ line, problem: problem + extent })
    this.#badRow = undefined
    return true
  }

  #after(pattern: RegExp, start: number): number {
    pattern.lastIndex = start
    pattern.test(this.#text)
    return pattern.lastIndex
  }

  #moveTo(end: number): true {
    const passed = this.#text.slice(this.#at, end)
    for (let newline = passed.indexOf('\n'); newline >= 0; newline = passed.indexOf('\n', newline + 1)) {
      this.line++
      this.#lineStart = this.#at + newline + 1
    }
    this.#at = end
    return true
  }
}

function check(text: string): { json: string } | { problem: string } {
  const bytes = Buffer.from(text, 'latin1')
  if (!isUtf8(bytes)) return { problem: NOT_UNICODE }
  const json = bytes.toString()
  try {
    JSON.parse(json)
    return { json }
  } catch {
    // The parser's own message quotes the row.
    return { problem: causeOf(text, NOT_JSON) }
  }
}
