import { failure, kindOf, refusal, type StreamingIngestError } from '../errors'
import type { CloseOptions } from '../pipeline/close'
import type { Wait } from '../wait'

/** What `fanOut` needs of a channel. Every unordered channel has it, and so does another fan-out. */
export interface Leg<Row extends object = object> {
  appendRowWithWait(row: Row, appendToken?: unknown): Promise<void>
  appendRowsWithWait(rows: readonly Row[], appendToken?: unknown): Promise<void>
  appendJsonWithWait(json: string | Uint8Array, appendToken?: unknown): Promise<void>
  appendRowToSpool(row: Row): Promise<void>
  initiateFlush(): void
  waitForFlush(wait?: Wait): Promise<void>
  waitForCapacity(wait?: Wait): Promise<void>
  close?(options?: CloseOptions): Promise<void>
}

/** By leg name: its error, or `null` if it succeeded. */
export type Outcomes = Record<string, StreamingIngestError | null>

export function readLegs<Row extends object>(legs: Record<string, Leg<Row>>): Map<string, Leg<Row>> {
  const entries = kindOf(legs) === 'an object' ? Object.entries(legs) : []
  if (entries.length === 0) throw failure('ConfigError', 'fanOut takes an object of channels by name.')
  for (const [name, leg] of entries) {
    if (typeof leg?.appendRowsWithWait !== 'function') {
      throw failure('ConfigError', `The leg ${name} is not a channel with the Elastic methods. Did you await it?`)
    }
  }
  return new Map(entries)
}

export function readRoute<Row>(route: (row: Row) => unknown, row: Row, legs: ReadonlyMap<string, unknown>): string[] {
  let names: unknown
  try {
    names = route(row)
  } catch (cause) {
    throw refusal('InvalidArgument', 'route threw for a row. See `cause`.', cause)
  }
  if (Array.isArray(names) && names.every((name) => legs.has(name))) return [...new Set<string>(names)]
  throw refusal('InvalidArgument', `route must return an array of leg names, from: ${[...legs.keys()].join(', ')}.`)
}

/** `undefined` if every leg succeeded. */
export async function errorOfLegs(
  results: Iterable<[string, Promise<unknown>]>,
): Promise<StreamingIngestError | undefined> {
  const settle = ([name, result]: [string, Promise<unknown>]) =>
    result.then(
      () => [name, null] as const,
      (error: StreamingIngestError) => [name, error] as const,
    )
  const outcomes = await Promise.all(Array.from(results, settle))
  return outcomes.some(([, error]) => error) ? fanOutError(Object.fromEntries(outcomes)) : undefined
}

export function fanOutError(legs: Outcomes): StreamingIngestError {
  const failed = Object.entries(legs).flatMap(([name, error]) => (error ? [{ name, error }] : []))
  const message = failed.map(({ name, error }) => `The leg ${name} failed: ${error.message}`).join(' ')
  const isNowhere = Object.values(legs).every((error) => error?.outcome === 'not-stored')
  const isSpooled = failed.every(({ error }) => error.outcome === 'spooled')
  const advice = isSpooled ? '' : ' Retry only the legs that have an error in `legs`.'
  const error = failure('FanOutError', message + advice, {
    outcome: isSpooled ? 'spooled' : isNowhere ? 'not-stored' : 'unknown',
    httpStatus: failed[0]?.error.httpStatusCode,
  })
  return Object.assign(error, { legs, retryable: failed.every(({ error }) => error.retryable) })
}

/** For an append that every leg refused. If they agree, or the row is bad, the caller gets the usual error. */
export function refusalByAll(legs: Outcomes): StreamingIngestError {
  const errors = Object.values(legs) as StreamingIngestError[]
  const agreed = errors.every((error) => error.errorCode === errors[0]?.errorCode) ? errors[0] : undefined
  return errors.find((error) => error.errorCode === 'InvalidArgument') ?? agreed ?? fanOutError(legs)
}
