// Reads JSON that is known to be well formed. `JSON.parse` would round long numbers and hide repeated keys.

const BARE_TOKEN = /[^\s,:\]}]+/y
const PUNCTUATION = '{}[],:'

function endOfString(json: string, start: number): number {
  let at = start + 1
  while (json[at] !== '"') at += json[at] === '\\' ? 2 : 1
  return at + 1
}

function forEachToken(json: string, visit: (token: string, start: number) => void): void {
  for (let start = 0, end = 0; start < json.length; start = end) {
    const first = json.charAt(start)
    end = start + 1
    if (first <= ' ') continue
    if (first === '"') end = endOfString(json, start)
    else if (!PUNCTUATION.includes(first)) {
      BARE_TOKEN.lastIndex = start
      BARE_TOKEN.test(json)
      end = BARE_TOKEN.lastIndex
    }
    visit(json.slice(start, end), start)
  }
}

export const isString = (json: string) => json.startsWith('"')
export const isNumber = (json: string) => /^[-\d]/.test(json)

/** The text that a JSON string stands for. */
export const unquote = (json: string): string => (json.includes('\\') ? JSON.parse(json) : json.slice(1, -1))

/** A string's text, or any other value as it is written. */
export const textOf = (json: string) => (isString(json) ? unquote(json) : json)

/** The same value with no white space, and with each token as `rewrite` gives it. */
export function rewriteTokens(json: string, rewrite: (token: string) => string): string {
  let result = ''
  forEachToken(json, (token) => {
    result += rewrite(token)
  })
  return result
}

/** With no white space and no needless escape. */
export const compact = (json: string) =>
  rewriteTokens(json, (token) => (isString(token) ? JSON.stringify(unquote(token)) : token))

/** An object's keys with the JSON text of their values, and the first key that any object within it repeats. */
export function readObject(json: string): { members: [key: string, json: string][]; repeatedKey?: string } {
  const members: [string, string][] = []
  const openObjects: Set<string>[] = []
  let repeatedKey: string | undefined
  let member: { key: string; start: number } | undefined
  let previous = ''
  let depth = 0
  forEachToken(json, (token, start) => {
    if (token === ':') {
      const key = unquote(previous)
      const keys = openObjects.at(-1)
      if (keys?.has(key)) repeatedKey ??= key
      keys?.add(key)
      if (depth === 1) member = { key, start: start + 1 }
    } else if (member && depth === 1 && (token === ',' || token === '}')) {
      members.push([member.key, json.slice(member.start, start).trim()])
    }
    if (token === '{') openObjects.push(new Set())
    if (token === '}') openObjects.pop()
    if (token === '{' || token === '[') depth++
    if (token === '}' || token === ']') depth--
    previous = token
  })
  return { members, repeatedKey }
}
