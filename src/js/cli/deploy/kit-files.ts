import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describeError } from '../common'
import { type Statement, splitStatements } from './split'

export const NO_KIT_FIX = 'Run `snowfeed init` first, or give the folder of the kit with --kit.'

/** Editors add byte-order marks, and some on Windows save UTF-16. */
export function readText(file: string): string {
  const bytes = readFileSync(file)
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8'
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes)
  } catch {
    throw new Error(`${file} is not valid ${encoding.toUpperCase()}. Save it as UTF-8.`)
  }
}

export function listKit(directory: string): string[] {
  try {
    return readdirSync(directory)
  } catch (error) {
    throw new Error(`Cannot read the kit: ${describeError(error)}. ${NO_KIT_FIX}`)
  }
}

const leadingNumber = (name: string) => Number(/^\d+/.exec(name)?.[0])

/** The first use of a locale takes several milliseconds, and the names that `init` gives need none. */
const byName = (a: string, b: string) =>
  leadingNumber(a) - leadingNumber(b) || a.localeCompare(b, 'en', { numeric: true })

/** The path of every .sql file, in the order of the numbers in their names. */
export const sqlFilesIn = (directory: string): string[] =>
  listKit(directory)
    .filter((name) => /^[^.].*\.sql$/i.test(name))
    .sort(byName)
    .map((name) => join(directory, name))

export function readStatements(directory: string): Statement[] {
  const statements = sqlFilesIn(directory).flatMap((file) => splitStatements(file, readText(file)))
  if (statements.length === 0) throw new Error(`${directory} holds no SQL statements. ${NO_KIT_FIX}`)
  return statements
}
