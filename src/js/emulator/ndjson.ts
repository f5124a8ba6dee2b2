import { isUtf8 } from 'node:buffer'
import { parseObject } from './json'
import { badRequest } from './reply'

const NEWLINE = 0x0a
const CARRIAGE_RETURN = 0x0d
const SPACE = 0x20
const TAB = 0x09

function isBlank(body: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) {
    if (body[at] !== SPACE && body[at] !== TAB && body[at] !== CARRIAGE_RETURN) return false
  }
  return true
}

/** Visits the byte range of each line that is not blank, without its line end. */
export function forEachRow(body: Buffer, visit: (start: number, end: number, lineNumber: number) => void): void {
  for (let start = 0, lineNumber = 1; start < body.length; lineNumber++) {
    const newline = body.indexOf(NEWLINE, start)
    const end = newline === -1 ? body.length : newline
    if (!isBlank(body, start, end)) visit(start, body[end - 1] === CARRIAGE_RETURN ? end - 1 : end, lineNumber)
    start = end + 1
  }
}

export function countRows(body: Buffer): number {
  let count = 0
  forEachRow(body, () => count++)
  return count
}

/** Throws an `HttpError` unless the body is one or more JSON objects, each followed by a newline. */
export function checkRows(body: Buffer): void {
  if (!isUtf8(body)) throw badRequest('The body is not valid UTF-8.')
  let empty = true
  forEachRow(body, (start, end, lineNumber) => {
    empty = false
    if (!parseObject(body.toString('utf8', start, end))) throw badRequest(`Line ${lineNumber} is not one JSON object.`)
    if (body.indexOf(NEWLINE, end) === -1) throw badRequest(`Line ${lineNumber} does not end in a newline.`)
  })
  if (empty) throw badRequest('The body holds no rows.')
}
