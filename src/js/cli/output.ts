import { fstatSync, writeFileSync } from 'node:fs'
import { Readable, Writable } from 'node:stream'
import { pipeline } from 'node:stream/promises'

const STDOUT_FD = 1

/** Node's own stream for a file ignores a write that the disk took only in part, so a cut-off file would pass for whole. */
function fileOutput(): Writable {
  return new Writable({
    write(chunk: Buffer, _encoding, done) {
      try {
        writeFileSync(STDOUT_FD, chunk)
      } catch (error) {
        return done(error as Error)
      }
      done()
    },
  })
}

function goesToFile(): boolean {
  try {
    return fstatSync(STDOUT_FD).isFile()
  } catch {
    // Not every kind of handle can be examined on every system.
    return false
  }
}

export const stdout: Writable = goesToFile() ? fileOutput() : process.stdout

/**
 * Asks for each text only when standard output has room. Gives false if that takes no more, because its reader left or
 * its disk is full. The listener in index.ts reports the latter.
 */
export async function printStream(texts: Iterable<string> | AsyncIterable<string>): Promise<boolean> {
  try {
    await pipeline(Readable.from(texts, { highWaterMark: 1 }), stdout, { end: false })
    return true
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall === 'write') return false
    throw error
  }
}

/** For a name or a message from the server. Anything that could end the line or steer a terminal becomes a space. */
export const oneLine = (text: string) => text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, ' ')

/** One word of a command that the user is to paste. */
export const forShell = (word: string) => (/^[\w./:@=-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)

/** A column's name within a message. */
export const shown = (name: string) => oneLine(JSON.stringify(name))

/** What a message about a file starts with. A line of `null` means all of it. */
export const placeOf = (file: string, line: number | null) => (line === null ? file : `${file}:${line}`)
