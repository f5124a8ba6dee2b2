import { isBytes, RawJson } from '../encode/special'
import { kindOf } from '../errors'

/** Why a value does not fit its column, as a sentence that never quotes the value. */
export class Misfit {
  constructor(readonly reason: string) {}
}

export function wrongKind(wanted: string, value: unknown): Misfit {
  const found = isBytes(value) ? 'bytes' : kindOf(value instanceof RawJson ? emptyLike(value) : value)
  return new Misfit(`It takes ${wanted}, not ${found}`)
}

const emptyLike = ({ text }: RawJson) => (text[0] === '{' ? {} : text[0] === '[' ? [] : 0)

/** For a value that came as JSON text. Its strings, booleans and nulls have been parsed by then. */
export function isRawNumber(value: unknown): value is RawJson {
  return value instanceof RawJson && !/^[[{]/.test(value.text)
}
