// Even a small gzipped body can take a tenth of a second to decompress and parse. Such bodies queue here and are worked
// off in slices, so that many of them in a row cannot hold up the event loop.
import { AsyncResource } from 'node:async_hooks'
import { timers } from '../core'
import { BUSY } from './http'
import { MAX_QUEUED_BYTES, STORE_TIMEOUT_MS } from './limits'

const SLICE_MS = 10
const LONG_SLICE_MS = 50
/** A waiting request takes this much memory besides its body. */
const REQUEST_BYTES = 16 * 1024

const queue: { bytes: number; sinceMs: number; run(isLate: boolean): void }[] = []
let queuedBytes = 0

function runSlice(): void {
  const startMs = timers.nowMs()
  for (let job = queue.shift(); job !== undefined; job = queue.shift()) {
    queuedBytes -= job.bytes
    job.run(startMs > job.sinceMs + STORE_TIMEOUT_MS)
    if (timers.nowMs() >= startMs + SLICE_MS) break
  }
  if (queue.length === 0) return
  // Node may accept only one connection in each turn of the event loop. After a long slice, a pause gives it enough
  // turns to accept those that arrived meanwhile.
  if (timers.nowMs() > startMs + LONG_SLICE_MS) timers.setTimeout(runSlice, SLICE_MS)
  else timers.setImmediate(runSlice)
}

/** Runs `work` in a later turn, in the caller's `AsyncLocalStorage` contexts, or rejects with `BUSY`. */
export function inTurn<T>(bodyBytes: number, work: () => Promise<T>): Promise<T> {
  const bytes = bodyBytes + REQUEST_BYTES
  if (queuedBytes + bytes > MAX_QUEUED_BYTES) throw BUSY
  queuedBytes += bytes
  return new Promise((resolve, reject) => {
    const run = AsyncResource.bind((isLate: boolean) => {
      try {
        if (isLate) throw BUSY
        resolve(work())
      } catch (error) {
        reject(error)
      }
    })
    if (queue.push({ bytes, sinceMs: timers.nowMs(), run }) === 1) timers.setImmediate(runSlice)
  })
}
