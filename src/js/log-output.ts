// Writes log lines to stdout or stderr. A reader that has gone costs the lines, and must never end the process.
import { writeSync } from 'node:fs'
import { detached } from './context'
import { setTimeout } from './timers'

export type LogTarget = 'stdout' | 'stderr'

const RETRY_MS = 20
const MAX_UNWRITTEN_BYTES = 2 ** 20

let isDirect = false

export function writeLine(target: LogTarget, line: string): void {
  if (isDirect) DESCRIPTORS[target].write(line)
  else writeToStream(target, line)
}

/** From now on, this thread writes to the descriptors themselves. */
export function bypassStreams(): void {
  isDirect = true
}

function ignore(): void {}

function writeToStream(target: LogTarget, line: string): void {
  try {
    const stream = process[target]
    // The callback runs before the `error` event, which Node throws if nothing listens for it.
    stream.write(line, (error) => {
      if (error && !stream.listeners('error').includes(ignore)) stream.once('error', ignore)
    })
  } catch {
    // There is nowhere left to report it.
  }
}

class Descriptor {
  /** What a full pipe has not taken yet. A retry is scheduled while there is any. */
  #unwritten = Buffer.alloc(0)

  constructor(private readonly fd: number) {}

  write(line: string): void {
    const waiting = this.#unwritten.length
    if (waiting > MAX_UNWRITTEN_BYTES) return
    this.#unwritten = Buffer.concat([this.#unwritten, Buffer.from(line)])
    if (waiting === 0) this.#flush()
  }

  readonly #flush = (): void => {
    try {
      while (this.#unwritten.length > 0) this.#unwritten = this.#unwritten.subarray(writeSync(this.fd, this.#unwritten))
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EAGAIN') detached(() => setTimeout(this.#flush, RETRY_MS))
      else this.#unwritten = Buffer.alloc(0)
    }
  }
}

const DESCRIPTORS = { stdout: new Descriptor(1), stderr: new Descriptor(2) }
