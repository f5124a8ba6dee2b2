import type { ErrorCode } from './errors'
import type { Problem } from './native/messages'

/** Something that keeps rows from arriving, or soon will. */
export interface HealthProblem {
  /** `DB.SCHEMA.TABLE`, if the problem is one table's alone. */
  table?: string
  /** The code that an append fails with, or would fail with, for this reason. */
  errorCode: ErrorCode | (string & {})
  /** The cause and the fix. It never holds a key, a token or a row's values. */
  message: string
  /** When the problem began. */
  since: Date
}

/** What `health()` gives. */
export interface Health {
  /** Whether there is no problem. */
  ok: boolean
  /** Each goes at the next success, or soon after it was last seen. */
  problems: HealthProblem[]
}

export function healthFrom(found: Problem[]): Health {
  const problems = found.map(({ table, errorCode, message, sinceMs }) => {
    return { ...(table !== null && { table }), errorCode, message, since: new Date(sinceMs) }
  })
  return { ok: problems.length === 0, problems }
}
