import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { printNote } from '../common'

const SPOOL_FILE = /\.spool\d+$|^spool\.db$/

/** A file, or a folder that may not be read, has none. */
function namesIn(path: string): string[] {
  try {
    return readdirSync(path)
  } catch {
    return []
  }
}

/** Each client needs a spool of its own, so the folder that holds several is easily taken for an empty one. */
export function checkDirectory(dir: string): void {
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`There is no directory ${dir}. Give the one that the producer has as its spool's dir.`)
  for (const inner of namesIn(dir).map((name) => join(dir, name))) {
    if (namesIn(inner).some((name) => SPOOL_FILE.test(name)))
      printNote(`note: ${inner} is a separate spool, and is left out. Run this on it too.`)
  }
}
