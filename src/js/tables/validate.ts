import { BadValue } from '../encode/bad-value'
import { Limit } from '../encode/format'
import { RowCheck, type Schema } from '../encode/row-check'
import { checkSize } from '../encode/size'
import { fieldsOfRow } from '../encode/special'
import type { Validation } from './definition'
import { jsonLength } from './json-length'

/** A body from the internet may have any number of wrong keys. */
const MOST_ISSUES = 100

/** Checks a row as an append does, but names every column that is wrong rather than the first. */
export function validate(schema: Schema, row: unknown): Validation<object> {
  const problems: BadValue[] = []
  try {
    checkFields(
      schema,
      fieldsOfRow(row, () => 'BASE64'),
      problems,
    )
  } catch (thrown) {
    problems.push(BadValue.from(thrown))
  }
  if (problems.length === 0) return { value: row as object }
  return {
    issues: problems.map((bad) => ({ message: bad.describe('row'), path: bad.key === undefined ? [] : [bad.key] })),
  }
}

function checkFields(schema: Schema, fields: object, problems: BadValue[]): void {
  const check = new RowCheck().start(schema)
  let length = 0
  for (const key of Object.keys(fields)) {
    try {
      length += key.length + jsonLength(check.member(key, Reflect.get(fields, key)), Limit.RowBytes - length)
    } catch (thrown) {
      if (problems.push(BadValue.within(thrown, fields, key)) === MOST_ISSUES) return
    }
    checkSize(length)
  }
  problems.push(...check.missingFrom(fields))
}
