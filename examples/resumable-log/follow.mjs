// Reads a log that only ever grows. Positions are in bytes, so lines are split before they are decoded.
import { createReadStream } from 'node:fs'
import { open } from 'node:fs/promises'
import { setTimeout as delay } from 'node:timers/promises'

const NEWLINE = 0x0a
const CHUNK_BYTES = 256 * 1024
const POLL_MS = 50

async function read(file, position, length) {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position)
  return buffer.subarray(0, bytesRead)
}

/** Yields each whole line from byte `start` on, with the position after its newline, until `signal` aborts. */
export async function* followLines(path, start, signal) {
  const file = await open(path)
  try {
    if (start > 0 && (await read(file, start - 1, 1))[0] !== NEWLINE) {
      throw new Error(`No line of ${path} ends at byte ${start}. If this is a new log, give it a new --channel.`)
    }
    let end = start
    // What follows `end`: a line that its writer may not have finished.
    let pending = Buffer.alloc(0)
    while (!signal.aborted) {
      const position = end + pending.length
      const chunk = await read(file, position, CHUNK_BYTES)
      if (chunk.length === 0) {
        if ((await file.stat()).size < position) throw new Error(`${path} was truncated. Give it a new --channel.`)
        await delay(POLL_MS)
        continue
      }
      pending = Buffer.concat([pending, chunk])
      for (let at = pending.indexOf(NEWLINE); at !== -1 && !signal.aborted; at = pending.indexOf(NEWLINE)) {
        end += at + 1
        yield { bytes: pending.subarray(0, at), end }
        pending = pending.subarray(at + 1)
      }
    }
  } finally {
    await file.close()
  }
}

/** The number of the line that ends at byte `end`. A resumed reader has not seen the earlier lines, so this counts them. */
export async function lineNumberAt(path, end) {
  let count = 0
  for await (const chunk of createReadStream(path, { end: end - 1 })) {
    for (let at = chunk.indexOf(NEWLINE); at !== -1; at = chunk.indexOf(NEWLINE, at + 1)) count++
  }
  return count
}
