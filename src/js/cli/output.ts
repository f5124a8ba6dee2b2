import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'

/** Asks for each text only when standard output has room. Gives false if the reader left early, as `head` does. */
export async function printStream(texts: Iterable<string> | AsyncIterable<string>): Promise<boolean> {
  try {
    await pipeline(Readable.from(texts, { highWaterMark: 1 }), process.stdout, { end: false })
    return true
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return false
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
