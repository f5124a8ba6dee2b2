// Strings and bytes as JSON text. Each character of a result stands for one byte, as in Latin-1.
// UTF-8 is never decoded, so an invalid byte reaches the JSON checker, which fails only its row.

import { ascii, type Output } from './output'

const QUOTE = ascii('"')
const BACKSLASH = ascii('\\')
const SPACE = ascii(' ')
const HYPHEN = ascii('-')
const UUID_GROUP_BYTES = [4, 2, 2, 2, 6]

/** It escapes only ASCII, so the other bytes stay as they are. */
export const quote = (text: string) => JSON.stringify(text)

export function writeString(bytes: Buffer, start: number, end: number, output: Output): void {
  for (let index = start; index < end; index++) {
    const byte = bytes[index] as number
    if (byte < SPACE || byte === QUOTE || byte === BACKSLASH) {
      output.text(quote(bytes.toString('latin1', start, end)))
      return
    }
  }
  output.byte(QUOTE)
  output.copy(bytes, start, end)
  output.byte(QUOTE)
}

export function jsonText(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString('latin1', start, end)
  try {
    JSON.parse(text)
  } catch {
    return quote(text)
  }
  // Valid JSON has line breaks only between its tokens.
  return text.replace(/[\r\n][\r\n\t ]*/g, '')
}

export const base64Text = (bytes: Buffer, start: number, end: number) => `"${bytes.toString('base64', start, end)}"`

export const bufferText = (bytes: Buffer, start: number, end: number) =>
  `{"type":"Buffer","data":[${bytes.subarray(start, end).join(',')}]}`

export function writeUuid(bytes: Buffer, start: number, _end: number, output: Output): void {
  let at = start
  for (const length of UUID_GROUP_BYTES) {
    output.byte(at === start ? QUOTE : HYPHEN)
    output.hex(bytes, at, at + length)
    at += length
  }
  output.byte(QUOTE)
}

export function intervalText(bytes: Buffer, start: number): string {
  const part = (index: number) => bytes.readUInt32LE(start + 4 * index)
  return `{"months":${part(0)},"days":${part(1)},"milliseconds":${part(2)}}`
}
