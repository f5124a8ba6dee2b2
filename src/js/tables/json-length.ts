// Measures values without the addon, which a definition must not need.

import { BadValue } from '../encode/bad-value'
import { Limit } from '../encode/format'
import { tooDeep } from '../encode/size'
import { RawJson, simplifyValue } from '../encode/special'

/** Snowflake counts code points, so a pair of surrogates is one character. */
export function characterCount(text: string): number {
  let count = 0
  for (let at = 0; at < text.length; count++) at += (text.codePointAt(at) as number) > 0xffff ? 2 : 1
  return count
}

/** The characters in a column's value as JSON. It stops counting above `most`, and throws what the encoder would. */
export function jsonLength(value: unknown, most: number): number {
  return lengthOf(value, '', most, 2) ?? 0
}

/** It gives nothing for a value that JSON leaves out. */
function lengthOf(given: unknown, place: string | number, most: number, depth: number): number | undefined {
  const isObject = (typeof given === 'object' && given !== null) || typeof given === 'function'
  const value = isObject ? simplifyValue(given, place, () => 'BASE64') : given
  if (value instanceof RawJson) return characterCount(value.text)
  if (typeof value === 'bigint') return String(value).length
  if (typeof value === 'function' || typeof value === 'symbol' || value === undefined) return undefined
  if (typeof value !== 'object' || value === null) return characterCount(JSON.stringify(value))
  if (depth > Limit.Depth) throw tooDeep()

  // Each member is followed by a comma or the closing bracket.
  let length = 1
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    if (length > most) break
    try {
      const member = lengthOf(Reflect.get(value, key), key, most - length, depth + 1)
      if (typeof key === 'number') length += (member ?? 'null'.length) + 1
      else if (member !== undefined) length += characterCount(JSON.stringify(key)) + 1 + member + 1
    } catch (thrown) {
      throw BadValue.within(thrown, value, key)
    }
  }
  return Math.max(length, '{}'.length)
}
