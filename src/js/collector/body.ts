import { gunzipSync } from 'node:zlib'
import { timers } from '../core'
import { Deadlines } from './deadlines'
import { BUSY, Refusal } from './http'
import {
  BODY_TIMEOUT_MS,
  MAX_BODY_BYTES,
  MAX_UNFINISHED_BYTES,
  MIN_PROGRESS_BYTES,
  SMALL_BODY_BYTES,
  STALLED_BODY_MS,
} from './limits'

export const TOO_LARGE = new Refusal(413, `A body may have ${MAX_BODY_BYTES} bytes, before and after decompression.`)
export const CUT_OFF = new Refusal(400, 'The request ended before its body did.')
const TOO_SLOW = new Refusal(408, `The body must arrive within ${BODY_TIMEOUT_MS / 1000} s.`)
const BAD_GZIP = new Refusal(400, 'The body is not valid gzip.')
const UNKNOWN_ENCODING = new Refusal(415, 'Send the body as it is, or with gzip.', { 'accept-encoding': 'gzip' })

const NO_BYTES: Buffer = Buffer.alloc(0)

const deadlines = new Deadlines(BODY_TIMEOUT_MS)
/** This thread's unfinished bodies that are not small, oldest first, with the last progress of each, and their bytes. */
const large = { progress: new Map<BodyReader, { atMs: number; length: number }>(), bytes: 0 }

/** A stalled upload must not lock out the others, and one that is nearly done must not give way to one that has just begun. */
function makeRoom(): void {
  while (large.bytes > MAX_UNFINISHED_BYTES) {
    const all = [...large.progress]
    const stalled = all.find(([, { atMs }]) => timers.nowMs() > atMs + STALLED_BODY_MS)
    const [reader] = stalled ?? (all.at(-1) as (typeof all)[number])
    reader.fail(BUSY)
  }
}

/** Gathers a body within the limits on its size and its time. It outlives the request's wait, so it keeps nothing. */
export class BodyReader {
  #settle: { resolve(body: Buffer): void; reject(refusal: Refusal): void } | undefined
  readonly #timeOut = () => this.fail(TOO_SLOW)
  #bytes = NO_BYTES
  #length = 0

  read(): Promise<Buffer> {
    deadlines.start(this.#timeOut)
    return new Promise((resolve, reject) => {
      this.#settle = { resolve, reject }
    })
  }

  add(chunk: Uint8Array): void {
    if (this.#settle === undefined) return
    const length = this.#length + chunk.length
    if (length > MAX_BODY_BYTES) {
      this.fail(TOO_LARGE)
      return
    }
    this.#keep(chunk, length)
    if (length <= SMALL_BODY_BYTES) return
    const last = large.progress.get(this)
    if (!last || length >= last.length + MIN_PROGRESS_BYTES) large.progress.set(this, { atMs: timers.nowMs(), length })
    large.bytes += last ? chunk.length : length
    makeRoom()
  }

  /** Later chunks are copied, because a list of one-byte chunks would take a hundred times their size. */
  #keep(chunk: Uint8Array, length: number): void {
    const earlier = this.#bytes
    if (this.#length === 0) this.#bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length)
    else {
      if (length > earlier.length) {
        this.#bytes = Buffer.allocUnsafe(Math.min(2 * length, MAX_BODY_BYTES))
        earlier.copy(this.#bytes, 0, 0, this.#length)
      }
      this.#bytes.set(chunk, this.#length)
    }
    this.#length = length
  }

  end(): void {
    this.#settle?.resolve(this.#bytes.subarray(0, this.#length))
    this.#release()
  }

  fail(refusal: Refusal): void {
    this.#settle?.reject(refusal)
    this.#release()
  }

  #release(): void {
    deadlines.cancel(this.#timeOut)
    if (large.progress.delete(this)) large.bytes -= this.#length
    this.#bytes = NO_BYTES
    this.#settle = undefined
  }
}

export function checkEncoding(header: string | undefined): void {
  if (header && !/^(?:gzip|x-gzip|identity)$/i.test(header)) throw UNKNOWN_ENCODING
}

/** The first bytes decide, and not the header: a beacon cannot set one, and a framework may have decompressed the body. */
export const isGzip = (body: Buffer): boolean => body[0] === 0x1f && body[1] === 0x8b

/** At this size the work takes a few milliseconds, and doing it here keeps one body in memory at a time. */
export function decompress(body: Buffer): Buffer {
  if (body.length > MAX_BODY_BYTES) throw TOO_LARGE
  if (!isGzip(body)) return body
  try {
    return gunzipSync(body, { maxOutputLength: MAX_BODY_BYTES })
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? TOO_LARGE : BAD_GZIP
  }
}
