import {
  accessSync,
  appendFileSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { digestOf } from '../../sql/digest'
import { readText } from '../deploy/kit-files'

export interface ProjectFile {
  /** From the project's folder, with forward slashes. */
  path: string
  /** Null for a file that an earlier run wrote, and that `deploy` must no longer run. */
  text: string | null
  /** Only its owner may read it. */
  isPrivate?: boolean
  /** What is there holds nothing that `text` lacks, so it is replaced without asking. */
  isUpdate?: boolean
  /** The kit is made from it, so an edited one cannot stand beside that kit. */
  isSource?: boolean
}

export interface WriteOptions {
  /** The digest of each file as the last run wrote it. */
  written: Record<string, string>
  ignored: string[]
  force?: boolean
}

export type Outcome = 'written' | 'removed' | 'unchanged' | 'kept'

/** A checkout on Windows changes the line ends, which is no edit. */
export const digestOfText = (text: string): string => digestOf(text.replaceAll('\r\n', '\n'))

export function entryAt(path: string) {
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

function digestOfFile(path: string): string | undefined {
  try {
    return digestOfText(readText(path))
  } catch {
    return undefined
  }
}

/** Gives undefined if the file holds something that would be lost. */
function outcomeFor(dir: string, file: ProjectFile, { written, force }: WriteOptions): Outcome | undefined {
  const path = join(dir, file.path)
  const change = file.text === null ? 'removed' : 'written'
  if (!entryAt(path)) return file.text === null ? 'unchanged' : change
  const [present, wanted] = [digestOfFile(path), file.text === null ? null : digestOfText(file.text)]
  if (present === wanted) return 'unchanged'
  if (force || file.isUpdate || (present !== undefined && present === written[file.path])) return change
  return wanted === written[file.path] && !file.isSource ? 'kept' : undefined
}

/** A rename leaves the old file whole if the disk is full, gives the new one its mode, and follows no link. */
function replaceFile(path: string, text: string, mode: number): void {
  const temporary = `${path}.${process.pid}`
  mkdirSync(dirname(path), { recursive: true })
  try {
    writeFileSync(temporary, text, { flag: 'wx', mode })
    renameSync(temporary, path)
  } finally {
    rmSync(temporary, { force: true })
  }
}

/** Checks everything first, so that a refusal writes nothing. */
export function writeProject(dir: string, files: ProjectFile[], options: WriteOptions): Map<ProjectFile, Outcome> {
  const gitignore = join(dir, '.gitignore')
  for (const path of [gitignore, ...files.map(({ path }) => join(dir, path))]) checkPlace(path)
  const outcomes = new Map<ProjectFile, Outcome>()
  for (const file of files) {
    const outcome = outcomeFor(dir, file, options)
    if (outcome) outcomes.set(file, outcome)
  }
  const inTheWay = files.filter((file) => !outcomes.has(file))
  if (inTheWay.length > 0) {
    const paths = inTheWay.map(({ path }) => join(dir, path))
    const source = paths.find((_, at) => inTheWay[at]?.isSource)
    throw new Error(
      `Nothing was written, because these files may hold your edits: ${paths.join(', ')}. ` +
        (source ? `To make the kit from yours, give --tables ${source} instead. ` : '') +
        'Add --force to replace them and any other edited file of the kit, or choose another --dir.',
    )
  }

  mkdirSync(dir, { recursive: true })
  ignoreInGit(gitignore, options.ignored)
  for (const [{ path, text, isPrivate }, outcome] of outcomes) {
    if (outcome === 'removed') rmSync(join(dir, path))
    else if (outcome === 'written') replaceFile(join(dir, path), text ?? '', isPrivate ? 0o600 : 0o666)
  }
  return outcomes
}
