import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { runInThisContext } from 'node:vm'

// Jest loads this module again for each test file, so all its copies share one list and one listener.
const DIRECTORIES = Symbol.for('snowfeed.emulator.directories')

let directory: string | undefined

function removeAtExit(path: string): void {
  // Jest gives each test file a copy of `process`, which never emits `exit`.
  const realProcess: NodeJS.Process & { [DIRECTORIES]?: string[] } = runInThisContext('process')
  realProcess[DIRECTORIES] ??= []
  const paths = realProcess[DIRECTORIES]
  paths.push(path)
  if (paths.length > 1) return
  realProcess.once('exit', () => {
    for (const path of paths) rmSync(path, { recursive: true, force: true })
  })
}

function makeDirectory(): string {
  const path = mkdtempSync(join(tmpdir(), 'snowfeed-emulator-'))
  removeAtExit(path)
  return path
}

/** Writes a file that only this user can reach, and that is removed when the process exits. Gives its path. */
export function writeProcessFile(name: string, text: string): string {
  directory ??= makeDirectory()
  const path = join(directory, name)
  writeFileSync(path, text)
  return path
}
