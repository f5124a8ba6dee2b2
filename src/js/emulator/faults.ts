import { validateHeaderName, validateHeaderValue } from 'node:http'
import { types } from 'node:util'
import { HEALTHY } from './channel'
import { checkCommitDelay, checkDelay } from './delay'
import { isObject } from './json'
import { warnOfUnknownKeys } from './options'
import type { Reply } from './reply'
import type { Fault, RecordedRequest, RequestKind } from './types'

const REQUEST_KINDS: Record<RequestKind | 'all', true> = {
  oauth: true,
  hostname: true,
  token: true,
  'pipe-info': true,
  open: true,
  append: true,
  drop: true,
  status: true,
  sql: true,
  files: true,
  other: true,
  all: true,
}

const FIELDS: Record<keyof Fault, true> = {
  on: true,
  when: true,
  times: true,
  status: true,
  body: true,
  headers: true,
  reset: true,
  hang: true,
  stage: true,
  delayMs: true,
  expireTokens: true,
  commitDelayMs: true,
  loseUncommitted: true,
  invalidate: true,
  failoverMs: true,
}

/** What the fault puts in place of the normal answer, if anything. */
export function outcomeOf({ reset, hang, status, body }: Fault): Reply | 'reset' | 'hang' | undefined {
  if (reset) return 'reset'
  if (hang) return 'hang'
  if (status !== undefined || body !== undefined) return { status: status ?? 200, body: body ?? '' }
  return undefined
}

/** Whether the fault discards the rows of the Named append that it matches. */
export function discardsAppend({ stage, loseUncommitted, invalidate, failoverMs }: Fault): boolean {
  return stage === 'after' && Boolean(loseUncommitted || invalidate || failoverMs !== undefined)
}

function checkBody(body: Fault['body']): void {
  try {
    JSON.stringify(body)
  } catch {
    throw new TypeError('body must be a string, or an object that JSON can hold.')
  }
}

// A mistyped fault that never matches would let a test pass without testing anything.
function checkFault(fault: Fault): void {
  if (!isObject(fault as unknown)) throw new TypeError('A fault is an object, such as { status: 503 }.')
  warnOfUnknownKeys('fault field', fault, FIELDS)
  const { status, body, reset, hang, stage = 'before', delayMs = 0, headers = {} } = fault
  const { commitDelayMs = 0, failoverMs = 0, invalidate, when } = fault
  // A promise is truthy, so an async test would match every request.
  if (when && (typeof when !== 'function' || types.isAsyncFunction(when))) {
    throw new TypeError('when must be a function that is not async.')
  }
  checkBody(body)
  if (status !== undefined && !(Number.isInteger(status) && status >= 200 && status <= 599)) {
    throw new RangeError('status must be an integer from 200 to 599.')
  }
  if ([status !== undefined || body !== undefined, reset, hang].filter(Boolean).length > 1) {
    throw new TypeError('A fault takes only one of status (with body), reset and hang.')
  }
  if (stage !== 'before' && stage !== 'after') throw new TypeError("stage must be 'before' or 'after'.")
  checkDelay('delayMs', delayMs)
  checkDelay('failoverMs', failoverMs)
  checkCommitDelay(commitDelayMs)
  if (invalidate !== undefined && (typeof invalidate !== 'string' || invalidate === '' || invalidate === HEALTHY)) {
    throw new TypeError("invalidate must be an error code, such as 'ERR_CHANNEL_MUST_BE_REOPENED'.")
  }
  for (const [name, value] of Object.entries(headers)) {
    validateHeaderName(name)
    validateHeaderValue(name, value)
  }
}

/** The faults that have not been used up, in the order they were added. */
export class Faults {
  readonly #pending = new Set<{ fault: Fault; targets: string[]; remaining: number }>()

  add(fault: Fault): () => void {
    checkFault(fault)
    const { on = 'append', times = 1 } = fault
    const targets = [on].flat()
    if (!targets.every((target) => Object.hasOwn(REQUEST_KINDS, target))) {
      throw new TypeError(`on must be among: ${Object.keys(REQUEST_KINDS).join(', ')}.`)
    }
    if (times !== Infinity && !(Number.isInteger(times) && times >= 0)) {
      throw new RangeError('times must be a whole number or Infinity.')
    }
    const entry = { fault: { ...fault }, targets, remaining: times }
    if (times > 0) this.#pending.add(entry)
    return () => void this.#pending.delete(entry)
  }

  clear(): void {
    this.#pending.clear()
  }

  /** Gives the first fault that matches, and counts one use of it. */
  take(request: RecordedRequest): Fault | undefined {
    for (const entry of this.#pending) {
      const { fault, targets } = entry
      if (!targets.includes('all') && !targets.includes(request.kind)) continue
      if (fault.when && !fault.when(request)) continue
      if (--entry.remaining === 0) this.#pending.delete(entry)
      return fault
    }
    return undefined
  }
}
