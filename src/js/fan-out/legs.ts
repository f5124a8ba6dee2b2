import type { CloseOptions } from '../channel/close'
import { type Delivery, type Encode, manyRows, type OwnLeg, oneJson, retryWhenRoom } from '../channel/delivery'
import type { Until } from '../channel/tracker'
import { UnorderedChannel } from '../channel/unordered-channel'
import { failure, isSaturated, kindOf, type Outcomes, refusal, type StreamingIngestError } from '../errors'
import { type Wait, Waiters } from '../wait'
import type { LegPart } from './join'

/** What `fanOut` needs of a channel. Every unordered channel has it, and so does another fan-out. */
export interface Leg<Row extends object = object> {
  /** Appends one row, and resolves once it is durable. A refusal throws synchronously. */
  appendRowWithWait(row: Row, appendToken?: unknown): Promise<void>
  /** Like `appendRowWithWait`, for several rows. */
  appendRowsWithWait(rows: readonly Row[], appendToken?: unknown): Promise<void>
  /** Like `appendRowWithWait`, for one object that is already JSON. */
  appendJsonWithWait(json: string | Uint8Array, appendToken?: unknown): Promise<void>
  /** Appends one row, and resolves once it is synced to local disk. */
  appendRowToSpool(row: Row): Promise<void>
  /** Sends what has gathered, without waiting. */
  initiateFlush(): void
  /** Waits until every earlier row has an outcome. */
  waitForFlush(wait?: Wait): Promise<void>
  /** Resolves once there is room for the next append. */
  waitForCapacity(wait?: Wait): Promise<void>
  /** The fan-out's `close` calls it. A leg without one is only flushed. */
  close?(options?: CloseOptions): Promise<void>
}

/** A leg as the fan-out appends to it. Both methods throw a refusal, and otherwise end `part` later. */
export interface NamedLeg {
  readonly name: string
  readonly channel: Leg<never>
  /** The user's own leg has none. */
  readonly delivery?: Delivery
  readonly own?: OwnLeg
  append<T>(encode: Encode<T>, input: T, part: LegPart, until: Until): void
  appendWhenRoom<T>(
    encode: Encode<T>,
    row: T,
    part: LegPart,
    signal: AbortSignal | undefined,
  ): Promise<void> | undefined
}

export function readLegs(legs: Record<string, Leg<never>>): Map<string, NamedLeg> {
  const entries = kindOf(legs) === 'an object' ? Object.entries(legs) : []
  if (entries.length === 0) throw failure('ConfigError', 'fanOut takes an object of channels by name.')
  return new Map(entries.map(([name, channel]) => [name, nameLeg(name, channel)]))
}

function nameLeg(name: string, channel: Leg<never>): NamedLeg {
  if (typeof channel?.appendRowsWithWait !== 'function') {
    throw failure('ConfigError', `The leg ${name} is not a channel with the Elastic methods. Did you await it?`)
  }
  const delivery = UnorderedChannel.deliveryOf(channel)
  if (!delivery) return foreignLeg(name, channel)
  return {
    name,
    channel,
    delivery,
    append: (encode, input, part, until) =>
      delivery.append(encode, input, part, undefined, delivery.hasSpool ? until : 'settled'),
    appendWhenRoom: (encode, row, part, signal) => delivery.appendWhenRoom(encode, row, part, signal),
  }
}

/** The user's own leg has only the public methods, and nothing says whether it has a spool. */
function foreignLeg(name: string, channel: Leg<never>): NamedLeg {
  const waiters = new Waiters()
  let pending = 0
  const end = (part: LegPart, error?: StreamingIngestError) => {
    pending--
    part.end(error)
    waiters.check()
  }
  const append = <T>(encode: Encode<T>, input: T, part: LegPart) => {
    const method =
      encode === manyRows ? 'appendRowsWithWait' : encode === oneJson ? 'appendJsonWithWait' : 'appendRowWithWait'
    Promise.resolve(channel[method](input as never)).then(
      () => end(part),
      (error) => end(part, asLegError(error)),
    )
    pending++
  }
  const appendWhenRoom: NamedLeg['appendWhenRoom'] = (encode, row, part, signal) => {
    try {
      append(encode, row, part)
    } catch (error) {
      if (!isSaturated(error)) throw error
      return retryWhenRoom(
        () => append(encode, row, part),
        () => channel.waitForCapacity({ signal }),
      )
    }
  }
  const waitIfBehind: OwnLeg['waitIfBehind'] = (most, signal) => {
    if (pending < most) return
    channel.initiateFlush()
    return waiters.until(() => pending <= most / 2, { signal })
  }
  return { name, channel, own: { waitIfBehind }, append, appendWhenRoom }
}

/** The user's own leg may fail with anything, and even `undefined` must not pass for a success. */
export function asLegError(thrown: unknown): StreamingIngestError {
  if (typeof thrown === 'object' && thrown !== null) return thrown as StreamingIngestError
  return failure('Fatal', `It failed with ${kindOf(thrown)}.`, { outcome: 'unknown', cause: thrown })
}

export function readRoute(
  route: (row: unknown) => unknown,
  row: unknown,
  legs: ReadonlyMap<string, NamedLeg>,
): NamedLeg[] {
  let names: unknown
  try {
    names = route(row)
  } catch (cause) {
    throw refusal('InvalidArgument', 'route threw for a row. See `cause`.', cause)
  }
  if (Array.isArray(names) && names.every((name) => legs.has(name))) {
    return Array.from(new Set<string>(names), (name) => legs.get(name) as NamedLeg)
  }
  throw refusal('InvalidArgument', `route must return an array of leg names, from: ${[...legs.keys()].join(', ')}.`)
}

export function fanOutError(legs: Outcomes, hasOtherLegs = false): StreamingIngestError {
  const failed = Object.entries(legs).flatMap(([name, error]) => (error ? [{ name, error }] : []))
  const message = failed.map(({ name, error }) => `The leg ${name} failed: ${error.message}`).join(' ')
  const isNowhere = !hasOtherLegs && Object.values(legs).every((error) => error?.outcome === 'not-stored')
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
