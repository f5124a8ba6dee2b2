/** A statement that failed. The SQL API answers it with 422. */
export class SqlError extends Error {
  readonly code: string
  readonly sqlState: string

  constructor(code: string, sqlState: string, message: string) {
    super(message)
    this.code = code
    this.sqlState = sqlState
  }
}

const TOKEN =
  /\s+|(?:--|\/\/)[^\r\n]*|\/\*.*?\*\/|('(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"|\$\$.*?\$\$|[A-Za-z_][\w$]*|\d+|.)/gsu
const ESCAPE = /''|\\([0-3][0-7]{2}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|.)/gs
const ESCAPED: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', 0: '\0' }

const CLOSERS = new Map(Object.entries({ '(': ')', '[': ']', '{': '}', CASE: 'END' }))

const unquoteName = (token: string) => token.slice(1, -1).replaceAll('""', '"')

/** Takes what follows a backslash. */
function characterOf(escaped: string): string {
  if (escaped.length === 1) return ESCAPED[escaped] ?? escaped
  return String.fromCharCode(Number(/^\d/.test(escaped) ? `0o${escaped}` : `0x${escaped.slice(1)}`))
}

function syntaxError(token = '<EOF>'): SqlError {
  return new SqlError('001003', '42000', `SQL compilation error:\nsyntax error: unexpected '${token}'.`)
}

/** Walks the tokens of one statement. */
export class Reader {
  readonly #statement: string
  readonly #tokens: string[]
  readonly #offsets: number[]
  #position = 0

  constructor(statement: string) {
    const matches = [...statement.matchAll(TOKEN)].filter((match) => match[1] !== undefined)
    this.#statement = statement
    this.#tokens = matches.map(([token]) => token)
    this.#offsets = matches.map(({ index }) => index)
    if (this.#tokens.at(-1) === ';') this.#tokens.pop()
    const unclosed = this.#tokens.find((token) => token === "'" || token === '"')
    if (unclosed) throw syntaxError(unclosed)
    const count = this.#tokens.filter((token) => token === ';').length + 1
    if (count > 1) {
      const message = `Actual statement count ${count} did not match the desired statement count 1.`
      throw new SqlError('000008', '0A000', message)
    }
  }

  get isAtEnd(): boolean {
    return this.#position >= this.#tokens.length
  }

  get isAtName(): boolean {
    return /^["A-Za-z_]/.test(this.#next)
  }

  get isAtString(): boolean {
    return /^('|\$\$)/.test(this.#next)
  }

  /** Whether these keywords, separated by spaces, are next. */
  isNext(phrase: string): boolean {
    // A statement is tried against dozens of phrases, and this rules out most without splitting them.
    if (!phrase.startsWith(this.#next.toUpperCase())) return false
    return phrase.split(' ').every((word, index) => this.#tokens[this.#position + index]?.toUpperCase() === word)
  }

  /** Steps over `phrase` if it is next. */
  take(phrase: string): boolean {
    const isNext = this.isNext(phrase)
    if (isNext) this.#position += phrase.split(' ').length
    return isNext
  }

  expect(phrase: string): void {
    if (!this.take(phrase)) this.fail()
  }

  takeAny<Phrase extends string>(phrases: readonly Phrase[]): Phrase | undefined {
    return phrases.find((phrase) => this.take(phrase))
  }

  /** Steps past the next `phrase` outside brackets, and gives what came before it. Stays put if there is none. */
  takeThrough(phrase: string): string | undefined {
    const start = this.#position
    for (let depth = 0; this.#position < this.#tokens.length; this.#position++) {
      const end = this.#position
      if (depth === 0 && this.take(phrase)) return this.#tokens.slice(start, end).join(' ').toUpperCase()
      depth += Number(this.#tokens[end] === '(') - Number(this.#tokens[end] === ')')
    }
    this.#position = start
    return undefined
  }

  /** Steps up to the first of `phrases` that is not nested, or to the end. Gives the text on the way as it is written. */
  textUntil(phrases: readonly string[]): string {
    const start = this.#position
    for (const awaited: string[] = []; !this.isAtEnd; this.#position++) {
      // A word after a dot or a colon is part of a name or a path.
      if (/^[.:]$/.test(this.#tokens[this.#position - 1] ?? '') && this.isAtName) continue
      if (awaited.length === 0 && phrases.some((phrase) => this.isNext(phrase))) break
      const token = this.#next.toUpperCase()
      const closer = CLOSERS.get(token)
      if (closer) awaited.push(closer)
      else if (token === awaited.at(-1)) awaited.pop()
    }
    return this.#textBetween(start, this.#position)
  }

  /** Steps over one token, or over round brackets and what they hold. Gives that token in upper case. */
  skip(): string {
    const token = this.#takeIf(!this.isAtEnd)
    if (token === '(') {
      this.textUntil([')'])
      this.take(')')
    }
    return token.toUpperCase()
  }

  /** The text that is left. It does not move. */
  rest(): string {
    return this.#textBetween(this.#position, this.#tokens.length)
  }

  /** Steps over the round brackets that are next, and gives a reader of what they hold. */
  bracketed(): Reader {
    this.expect('(')
    const inner = new Reader(this.textUntil([')']))
    this.expect(')')
    return inner
  }

  /** Steps to the end, and gives a reader of each item between commas. */
  split(): Reader[] {
    const items = [new Reader(this.textUntil([',']))]
    while (this.take(',')) items.push(new Reader(this.textUntil([','])))
    return items
  }

  /** One step of a path into JSON, which keeps its case. */
  key(): string {
    const token = this.#takeIf(this.isAtName)
    return token.startsWith('"') ? unquoteName(token) : token
  }

  /** A dotted name, with unquoted parts in upper case. */
  name(): string[] {
    const token = this.#takeIf(this.isAtName)
    const part = token.startsWith('"') ? unquoteName(token) : token.toUpperCase()
    return this.take('.') ? [part, ...this.name()] : [part]
  }

  integer(): number {
    const sign = this.takeAny(['-', '+']) ?? ''
    return Number(sign + this.#takeIf(/^\d/.test(this.#next)))
  }

  string(): string {
    const token = this.#takeIf(this.isAtString)
    if (token.startsWith('$$')) return token.slice(2, -2)
    return token.slice(1, -1).replace(ESCAPE, (_, escaped = "'") => characterOf(escaped))
  }

  end(): void {
    if (!this.isAtEnd) this.fail()
  }

  fail(): never {
    throw syntaxError(this.#tokens[this.#position])
  }

  get #next(): string {
    return this.#tokens[this.#position] ?? ''
  }

  #takeIf(isExpected: boolean): string {
    const token = isExpected ? this.#next : this.fail()
    this.#position++
    return token
  }

  #textBetween(start: number, end: number): string {
    if (end <= start) return ''
    return this.#statement.slice(this.#offsets[start], this.#offsets[end - 1]) + this.#tokens[end - 1]
  }
}
