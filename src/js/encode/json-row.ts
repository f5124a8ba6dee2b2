// Rows that are already JSON text.

import { addon } from '../native/addon'
import { BadValue } from './bad-value'
import { RawJson } from './special'

/** Checks the JSON and puts it on one line, in place. It gives the new length. */
export function compact(json: Uint8Array): number {
  const length = addon().compactJson(json)
  if (typeof length === 'string') throw new BadValue(`${length}. Pass the text of one object`)
  return length
}

export function compactText(json: string): string {
  const bytes = Buffer.from(json)
  return bytes.toString('utf8', 0, compact(bytes))
}

/** The members of a compacted object. Each value stays text, so that it keeps its digits. */
export function membersOf(json: string): Record<string, RawJson> {
  const members: Record<string, RawJson> = Object.create(null)
  for (let at = 1; at < json.length - 1; ) {
    const colon = endOfString(json, at)
    const end = endOfValue(json, colon + 1)
    members[JSON.parse(json.slice(at, colon))] = new RawJson(json.slice(colon + 1, end))
    at = end + 1
  }
  return members
}

function endOfString(json: string, start: number): number {
  let at = start + 1
  while (json[at] !== '"') at += json[at] === '\\' ? 2 : 1
  return at + 1
}

function endOfValue(json: string, start: number): number {
  for (let at = start, depth = 0; ; ) {
    const character = json[at]
    if (depth === 0 && (character === ',' || character === '}')) return at
    if (character === '{' || character === '[') depth++
    else if (character === '}' || character === ']') depth--
    at = character === '"' ? endOfString(json, at) : at + 1
  }
}
