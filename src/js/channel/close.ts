import { failure } from '../errors'
import { readWait, type WaitOptions } from '../wait'

/** How to close. */
export interface CloseOptions {
  /** Default `true`. With `false`, pending appends fail at once. */
  waitForFlush?: boolean
  /** How long to wait for pending rows, in milliseconds. Default 60,000, or 300,000 for a file channel, whose
   * loads take about a minute. Then they fail, and `close` rejects. */
  timeoutMs?: number
}

/** Gives the wait for pending rows, or undefined for none. */
export function readClose(
  options: CloseOptions | null | undefined,
  defaultTimeoutMs = 60_000,
): WaitOptions | undefined {
  const waitForFlush = options?.waitForFlush ?? true
  if (typeof (options ?? {}) !== 'object' || typeof waitForFlush !== 'boolean') {
    throw failure('InvalidArgument', 'close takes { waitForFlush?: boolean, timeoutMs?: number }.')
  }
  const wait = readWait(options?.timeoutMs ?? defaultTimeoutMs)
  return waitForFlush ? wait : undefined
}

/** Waits for all, and then throws the first failure. */
export async function allThenThrow(promises: Promise<unknown>[]): Promise<void> {
  for (const result of await Promise.allSettled(promises)) if (result.status === 'rejected') throw result.reason
}
