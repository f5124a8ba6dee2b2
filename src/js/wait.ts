import { failure } from './errors'
import { clearTimeout, nowMs, setTimeout } from './timers'

/** Limits on a wait. Either one ends the wait only: the rows stay pending, and their promises settle later. */
export interface WaitOptions {
  /** Milliseconds. By default there is no limit. */
  timeoutMs?: number
  /** An abort rejects the wait with the signal's reason. */
  signal?: AbortSignal
}

/** `WaitOptions`, or a bare timeout in milliseconds. */
export type Wait = WaitOptions | number

const LONGEST_TIMER_MS = 2 ** 31 - 1

export function readWait(wait: Wait | null | undefined): WaitOptions {
  const options = typeof wait === 'object' || wait === undefined ? (wait ?? {}) : { timeoutMs: wait }
  const timeoutMs = options.timeoutMs ?? undefined
  const signal = options.signal ?? undefined
  if (timeoutMs !== undefined && !(typeof timeoutMs === 'number' && timeoutMs >= 0)) {
    throw failure('InvalidArgument', 'timeoutMs must be a number of milliseconds, zero or more.')
  }
  if (signal !== undefined && typeof signal.addEventListener !== 'function') {
    throw failure('InvalidArgument', 'signal must be an AbortSignal.')
  }
  return { timeoutMs, signal }
}

/** A flush waits on every table at once, and Node warns of more than ten listeners on one signal. */
const abortListeners = new WeakMap<AbortSignal, { all: Set<() => void>; callAll: () => void }>()

/** Gives the function that removes the listener. */
function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const all = abortListeners.get(signal)?.all ?? new Set()
  const callAll = abortListeners.get(signal)?.callAll ?? (() => [...all].map((each) => each()))
  if (all.size === 0) signal.addEventListener('abort', callAll)
  abortListeners.set(signal, { all: all.add(listener), callAll })
  return () => {
    all.delete(listener)
    if (all.size === 0) signal.removeEventListener('abort', callAll)
  }
}

/** Waits for conditions that can only change when their owner calls `check`. */
export class Waiters {
  readonly #checks = new Set<() => void>()

  /** Rejects with whatever `isDone` throws. Leaves no timer or listener behind. */
  until(isDone: () => boolean, { timeoutMs, signal }: WaitOptions = {}, timedOut?: () => Error): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted()
      if (isDone()) return resolve()

      const end = (settle: () => void) => {
        this.#checks.delete(check)
        clearTimeout(timer)
        stopListening?.()
        settle()
      }
      const check = () => {
        try {
          if (isDone()) end(resolve)
        } catch (error) {
          end(() => reject(error))
        }
      }
      const abort = () => end(() => reject(signal?.reason))
      const expire = () => end(() => reject(timedOut?.()))
      const timer = timeoutMs !== undefined && timeoutMs <= LONGEST_TIMER_MS ? setTimeout(expire, timeoutMs) : undefined
      const stopListening = signal && onAbort(signal, abort)
      this.#checks.add(check)
    })
  }

  check(): void {
    for (const check of this.#checks) check()
  }
}

/** Limits the wait for a promise, which goes on either way. */
export function within(promise: Promise<unknown>, wait: WaitOptions, timedOut?: () => Error): Promise<void> {
  const waiters = new Waiters()
  let hasEnded = false
  const end = () => {
    hasEnded = true
    waiters.check()
  }
  promise.then(end, end)
  return waiters.until(() => hasEnded, wait, timedOut).then(async () => void (await promise))
}

/** For a wait in several steps. The function that it gives tells what is left of `wait` by then. */
export function remaining({ timeoutMs, signal }: WaitOptions): () => WaitOptions {
  const endsAtMs = nowMs() + (timeoutMs ?? Infinity)
  return () => ({ timeoutMs: Math.max(0, endsAtMs - nowMs()), signal })
}
