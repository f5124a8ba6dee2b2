import { resolve } from 'node:path'
import { failure, kindOf } from './errors'
import { log } from './log'
import { memoryLimits } from './memory-limit'
import type { MemoryLimits } from './native/messages'

/** A bounded log on local disk that rows pass through, so that they survive crashes and long outages. */
export interface SpoolOptions {
  /**
   * It is created if need be. Any number of connections and processes on one machine may share it, and each sends what
   * a dead one left. A client or a ClickHouse channel needs one to itself.
   */
  dir: string
  /** Default 1 GiB of compressed rows, for each process. Appends beyond it throw `ReceiverSaturated`. Size it for your longest outage. */
  maxBytes?: number
}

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
   * The most that a connection or a client holds, in bytes. Appends beyond it throw `ReceiverSaturated`. Default
   * 64 MiB, or less if the JavaScript heap or the container has under 256 MiB. All that keep this default also share a
   * limit that fits both, so many clients cannot exhaust the memory together.
   * A row counts at its uncompressed size until the service accepts it, and at its compressed size while it awaits
   * a Named commit. Each append adds up to 256 bytes, and its token or offsets. Raise it to ride out longer outages.
   */
  maxBufferedBytes?: number
  /**
   * Concurrent requests: of all of a connection's tables (default 32), or of a client's Elastic channel (default 8).
   * Raise it on a fast link with a long round trip.
   */
  maxInFlightRequests?: number
  /** Bounds the creation of a client, or a connection's `ready`, retries included, in milliseconds. Default 30,000. */
  connectTimeoutMs?: number
  /**
   * How long a request may go without progress or an answer, in milliseconds. Default 60,000. An upload that is moving
   * does not time out, so a slow link needs no more.
   */
  requestTimeoutMs?: number
  /**
   * How long a batch is retried on transient faults, in milliseconds. Default 15 minutes, which outlasts a
   * failover. Lower it if you would rather handle the failure yourself.
   */
  retryTimeoutMs?: number
  /**
   * Off by default. With it, every Elastic append is also written to disk and is retried without a time limit, and
   * the client starts even when it cannot sign in.
   */
  spool?: SpoolOptions
}

export type Tuning = Required<Omit<TuningOptions, 'spool'>> & {
  spool: Required<SpoolOptions> | null
  /** There are none if the user has chosen `maxBufferedBytes`. */
  sharedLimits: MemoryLimits | null
}

const DEFAULTS: Omit<Tuning, 'sharedLimits'> = {
  compression: 'zstd',
  lingerMs: 50,
  maxBufferedBytes: 64 * 2 ** 20,
  maxInFlightRequests: 8,
  connectTimeoutMs: 30_000,
  requestTimeoutMs: 60_000,
  retryTimeoutMs: 15 * 60_000,
  spool: null,
}

/** Caps every number, so that `Infinity` milliseconds can cross to Rust: it is about 30 years. */
const UNLIMITED = 1e12

export function readTuning(options: TuningOptions, defaults: Partial<Tuning> = {}): Tuning {
  const number = (name: Exclude<keyof TuningOptions, 'compression' | 'spool'>, least: number) => {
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
  const sharedLimits = options.maxBufferedBytes == null ? memoryLimits() : null
  return {
    compression,
    lingerMs: number('lingerMs', 0),
    maxBufferedBytes: Math.min(number('maxBufferedBytes', 1), ...Object.values(sharedLimits ?? {})),
    sharedLimits,
    maxInFlightRequests: number('maxInFlightRequests', 1),
    connectTimeoutMs: number('connectTimeoutMs', 1),
    requestTimeoutMs: number('requestTimeoutMs', 1),
    retryTimeoutMs: number('retryTimeoutMs', 0),
    spool: options.spool == null ? null : readSpool(options.spool),
  }
}

function readSpool({ dir, maxBytes = 2 ** 30 }: SpoolOptions): Required<SpoolOptions> {
  if (typeof dir !== 'string' || dir === '') throw failure('ConfigError', 'spool must be { dir }, with a path as dir.')
  return { dir: readDir('spool.dir', dir), maxBytes: readCount('spool.maxBytes', maxBytes) }
}

export function readDir(name: string, dir: string): string {
  return resolve(dir === '.' || dir === '..' ? dir : readName(name, dir))
}

export function readCount(name: string, value: number): number {
  if (Number.isInteger(value) && value >= 1) return Math.min(value, UNLIMITED)
  throw failure('ConfigError', `${name} must be a whole number, 1 or more.`)
}

export function checkOptions(options: unknown, required: readonly string[], optional: readonly string[]): void {
  if (typeof options !== 'object' || options === null)
    throw failure('ConfigError', `Pass an object with ${required.join(', ') || 'the options'}.`)
  warnOfUnknownOptions(options, [...required, ...optional, ...Object.keys(DEFAULTS)])
}

export function warnOfUnknownOptions(options: object, all: readonly string[]): void {
  for (const name of Object.keys(options).filter((name) => !all.includes(name))) {
    log('warn', `Ignoring the unknown option ${JSON.stringify(name)}. The options are ${all.join(', ')}.`)
  }
}

/** A PEM file, a JWT, a JSON object or a key in base64. Names go into messages, logs and metrics. */
const SECRET = /-----BEGIN|eyJ[\w-]{8,}\.[\w-]{8,}|^\s*\{\s*"|MII[A-Za-z0-9+/]{200}/

export function readName(
  name: string,
  value: unknown,
  code: 'ConfigError' | 'InvalidArgument' = 'ConfigError',
): string {
  // URLs have no way to spell a path segment of one or two dots.
  if (typeof value !== 'string' || value.trim() === '' || value === '.' || value === '..') {
    throw failure(code, `${name} must be a name, not ${typeof value === 'string' ? 'blank or dots' : kindOf(value)}.`)
  }
  if (SECRET.test(value)) throw failure(code, `${name} must be a name, and holds what looks like a secret.`)
  return value
}
