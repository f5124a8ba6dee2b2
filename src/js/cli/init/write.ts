import {
  accessSync,
  appendFileSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'

export interface ProjectFile {
  path: string
  /** Null for a file that an earlier run may have left, and that `deploy` would run. */
  text: string | null
  /** Only its owner may read it. */
  isPrivate?: boolean
}

function entryAt(path: string) {
  try {
    return lstatSync(path)
  } catch {
    return undefined
  }
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK)
    return true
  } catch {
    return false
  }
}

function checkPlace(path: string): void {
  if (entryAt(path)?.isDirectory()) throw new Error(`${path} is a folder. Move it, or choose another --dir.`)
  let folder = dirname(path)
  while (!entryAt(folder)) folder = dirname(folder)
  if (!existsSync(folder) || !statSync(folder).isDirectory()) {
    throw new Error(`${folder} is not a folder. Move it, or choose another --dir.`)
  }
  if (!isWritable(folder)) throw new Error(`You may not write in ${folder}. Choose another --dir.`)
}

function ignoreInGit(gitignore: string, names: string[]): void {
  const text = existsSync(gitignore) ? readFileSync(gitignore, 'utf8') : ''
  const lines = text.split('\n').map((line) => line.trimEnd())
  const missing = names.filter((name) => !lines.includes(name))
  if (missing.length === 0) return
  const newline = text.includes('\r\n') ? '\r\n' : '\n'
  const start = text === '' || text.endsWith('\n') ? '' : newline
  appendFileSync(gitignore, start + missing.map((name) => name + newline).join(''))
}

/** Checks everything first, so that a refusal writes nothing. */
export function writeProject(
  dir: string,
  files: ProjectFile[],
  { ignored, force }: { ignored: string[]; force?: boolean },
): void {
  const gitignore = join(dir, '.gitignore')
  const placed = files.map((file) => ({ ...file, path: join(dir, file.path) }))
  const paths = placed.map(({ path }) => path)
  for (const path of [gitignore, ...paths]) checkPlace(path)
  const existing = paths.filter(entryAt)
  if (existing.length > 0 && !force) {
    throw new Error(
      `Nothing was written, because these files exist: ${existing.join(', ')}. ` +
        'Add --force to replace them, or choose another --dir.',
    )
  }

  mkdirSync(dir, { recursive: true })
  ignoreInGit(gitignore, ignored)
  for (const { path, text, isPrivate } of placed) {
    // A new file, so that it has its mode from the start and no link is followed.
    if (force) rmSync(path, { force: true })
    if (text === null) continue
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text, { flag: 'wx', mode: isPrivate ? 0o600 : 0o666 })
  }
}
