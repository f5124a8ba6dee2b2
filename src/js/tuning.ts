import { failure } from './errors'
import { log } from './log'

/** Tuning. The defaults suit almost every producer. */
export interface TuningOptions {
  /** Default `'zstd'`. Choose `'gzip'` or `'none'` only if a proxy on the way needs it. */
  compression?: 'zstd' | 'gzip' | 'none'
  /**
   * The longest that a partial batch waits behind a request in flight, in milliseconds. Default 50.
   * Raise it for fewer, larger requests. An idle Elastic channel sends at the end of the event-loop turn regardless.
   */
  lingerMs?: number
  /**
   * The most that the client holds, in bytes. Default 64 MiB. Appends beyond it throw `ReceiverSaturated`.
   * A row counts at its uncompressed size until the service accepts it, at its compressed size while it awaits
   * a Named commit, and each append adds up to 256 bytes.
   * Raise it to ride out longer outages, and lower it in a small container.
   */
  maxBufferedBytes?: number
  /** Concurrent requests of an Elastic channel. Default 8. Raise it on a fast link with a long round trip. */
  maxInFlightRequests?: number
  /** Bounds the creation of a client, retries included, in milliseconds. Default 30,000. */
  connectTimeoutMs?: number
  /** Bounds one attempt at a request, in milliseconds. Default 60,000. Raise it on a very slow link. */
  requestTimeoutMs?: number
  /**
   * How long a batch is retried on transient faults, in milliseconds. Default 15 minutes, which outlasts a
   * failover. Lower it if you would rather handle the failure yourself.
   */
  retryTimeoutMs?: number
}

export type Tuning = Required<TuningOptions>

const DEFAULTS: Tuning = {
  compression: 'zstd',
  lingerMs: 50,
  maxBufferedBytes: 64 * 2 ** 20,
  maxInFlightRequests: 8,
  connectTimeoutMs: 30_000,
  requestTimeoutMs: 60_000,
  retryTimeoutMs: 15 * 60_000,
}

/** Stands in for `Infinity`: about 30 years of milliseconds, or a terabyte. */
const UNLIMITED = 1e12

export function readTuning(options: TuningOptions, defaults: Partial<Tuning> = {}): Tuning {
  const number = (name: Exclude<keyof Tuning, 'compression'>, least: number) => {
    const value = options[name] ?? defaults[name] ?? DEFAULTS[name]
    const isCount = !name.endsWith('Ms')
    if (typeof value !== 'number' || !(value >= least) || (isCount && !Number.isInteger(value))) {
      throw failure('ConfigError', `${name} must be a ${isCount ? 'whole ' : ''}number, ${least} or more.`)
    }
    return Math.min(value, UNLIMITED)
  }
  const compression = options.compression ?? DEFAULTS.compression
  if (!['zstd', 'gzip', 'none'].includes(compression)) {
    throw failure('ConfigError', "compression must be 'zstd', 'gzip' or 'none'.")
  }
  return {
    compression,
    lingerMs: number('lingerMs', 0),
    maxBufferedBytes: number('maxBufferedBytes', 1),
    maxInFlightRequests: number('maxInFlightRequests', 1),
    connectTimeoutMs: number('connectTimeoutMs', 1),
    requestTimeoutMs: number('requestTimeoutMs', 1),
    retryTimeoutMs: number('retryTimeoutMs', 0),
  }
}

export function warnOfUnknownOptions(options: object, known: readonly string[]): void {
  const all = [...known, ...Object.keys(DEFAULTS)]
  for (const name of Object.keys(options).filter((name) => !all.includes(name))) {
    log('warn', `Ignoring the unknown option ${JSON.stringify(name)}. The options are ${all.join(', ')}.`)
  }
}
