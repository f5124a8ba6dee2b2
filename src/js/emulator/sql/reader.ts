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
  /\s+|(?:--|\/\/)[^\r\n]*|\/\*.*?\*\/|('(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"|\$\$.*?\$\$|[A-Za-z_][\w$]*|.)/gsu
const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t', 0: '\0' }

function syntaxError(token = '<EOF>'): SqlError {
  return new SqlError('001003', '42000', `SQL compilation error:\nsyntax error: unexpected '${token}'.`)
}

/** Walks the tokens of one statement. */
export class Reader {
  readonly #tokens: string[]
  #position = 0

  constructor(statement: string) {
    this.#tokens = [...statement.matchAll(TOKEN)].flatMap((match) => match[1] ?? [])
    if (this.#tokens.at(-1) === ';') this.#tokens.pop()
    const unclosed = this.#tokens.find((token) => token === "'" || token === '"')
    if (unclosed) throw syntaxError(unclosed)
    const count = this.#tokens.filter((token) => token === ';').length + 1
    if (count > 1) {
      const message = `Actual statement count ${count} did not match the desired statement count 1.`
      throw new SqlError('000008', '0A000', message)
    }
  }

  /** Steps over these keywords, separated by spaces, if they are next. */
  take(phrase: string): boolean {
    const words = phrase.split(' ')
    const isNext = words.every((word, index) => this.#tokens[this.#position + index]?.toUpperCase() === word)
    if (isNext) this.#position += words.length
    return isNext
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

  /** A dotted name, with unquoted parts in upper case. */
  name(): string[] {
    const token = this.#tokens[this.#position] ?? ''
    if (!/^["A-Za-z_]/.test(token)) this.fail()
    this.#position++
    const part = token.startsWith('"') ? token.slice(1, -1).replaceAll('""', '"') : token.toUpperCase()
    return this.take('.') ? [part, ...this.name()] : [part]
  }

  string(): string {
    const token = this.#tokens[this.#position] ?? ''
    if (!/^('|\$\$)/.test(token)) this.fail()
    this.#position++
    if (token.startsWith('$$')) return token.slice(2, -2)
    return token.slice(1, -1).replace(/''|\\(.)/gs, (_, escaped = "'") => ESCAPED[escaped] ?? escaped)
  }

  end(): void {
    if (this.#position < this.#tokens.length) this.fail()
  }

  fail(): never {
    throw syntaxError(this.#tokens[this.#position])
  }
}
