import type { CloseOptions } from '../channel/close'
import { UnorderedChannel } from '../channel/unordered-channel'
import { failure } from '../errors'
import { FanOutDelivery } from './delivery'
import { type Leg, readLegs } from './legs'

/** For `fanOut`. */
export interface FanOutOptions<Row, Name extends string = string> {
  /** The legs that a row goes to. By default, all. An empty array drops the row on purpose. */
  route?: (row: Row) => readonly Name[]
}

/** Writes each row to several channels. One leg's outage or full buffer never stops delivery to another. */
export function fanOut<Row extends object = object, Name extends string = string>(
  legs: Record<Name, Leg<Row>>,
  options?: FanOutOptions<Row, NoInfer<Name>>,
): FanOutChannel<Row> {
  const route = options?.route ?? undefined
  if (route !== undefined && typeof route !== 'function') throw failure('ConfigError', 'route must be a function.')
  return new FanOutChannel(new FanOutDelivery(readLegs(legs), route as ((row: unknown) => unknown) | undefined))
}

/**
 * An append succeeds when all of its legs acknowledge. Otherwise it fails with a `FanOutError`, whose `legs` maps each
 * name to `null` or its error. Only a bad row, or a refusal by every leg, throws synchronously. `appendAll` and
 * streams go at the pace of the slowest leg.
 */
export class FanOutChannel<Row extends object = object> extends UnorderedChannel<Row> {
  readonly #delivery: FanOutDelivery

  /** @internal */
  constructor(delivery: FanOutDelivery) {
    super(delivery)
    this.#delivery = delivery
  }

  /** Closes every leg that has a `close`, and flushes the others. An Elastic channel's connection is still yours to close. */
  close(options?: CloseOptions): Promise<void> {
    return this.#delivery.close(options)
  }

  /** `await using` closes with the defaults. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }
}
