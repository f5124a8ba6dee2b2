/** Bounds memory. */
const MAX_DEPTH = 10_000
const OPENER_OF: Record<string, string> = { '}': '{', ']': '[' }

/** Follows the brackets of a broken row, piece by piece. A string ends with its line at the latest. */
export class Brackets {
  /** The last character that is not blank. */
  #last = ''
  readonly #open: string[] = []
  #isMismatched = false
  #isInString = false
  #isEscaped = false

  read(text: string): void {
    for (const character of text) {
      if (character > ' ') this.#last = character
      const wasEscaped = this.#isEscaped
      this.#isEscaped = this.#isInString && !wasEscaped && character === '\\'
      if (character === '\n') this.#isInString = false
      else if (character === '"' && !wasEscaped) this.#isInString = !this.#isInString
      else if (!this.#isInString && !this.#isMismatched) this.#follow(character)
    }
  }

  /** Whether an object could be nested here. */
  get expectsValue(): boolean {
    return this.#last === '[' || this.#last === ':' || (this.#last === ',' && this.#open.at(-1) === '[')
  }

  get expectsKey(): boolean {
    return (this.#last === '{' || this.#last === ',') && this.#open.at(-1) === '{'
  }

  get areBalanced(): boolean {
    return this.#open.length === 0 && !this.#isMismatched && this.#last !== ':'
  }

  #follow(character: string): void {
    if (character === '{' || character === '[') this.#isMismatched = this.#open.push(character) > MAX_DEPTH
    else if (OPENER_OF[character]) this.#isMismatched = this.#open.pop() !== OPENER_OF[character]
  }
}
