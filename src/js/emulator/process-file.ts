import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

let directory: string | undefined

function makeDirectory(): string {
  const path = mkdtempSync(join(tmpdir(), 'snowfeed-emulator-'))
  process.once('exit', () => rmSync(path, { recursive: true, force: true }))
  return path
}

/** Writes a file that only this user can reach, and that is removed when the process exits. Gives its path. */
export function writeProcessFile(name: string, text: string): string {
  directory ??= makeDirectory()
  const path = join(directory, name)
  writeFileSync(path, text)
  return path
}
