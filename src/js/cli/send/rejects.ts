// The file that `--rejects` names.
import {
  appendFileSync,
  type BigIntStats,
  closeSync,
  existsSync,
  fstatSync,
  openSync,
  realpathSync,
  renameSync,
  statSync,
  unlinkSync,
} from 'node:fs'
import { resolve } from 'node:path'
import { count, UsageError } from '../common'
import { Input, STANDARD_INPUT } from '../rows/input'

const NEWLINE = Buffer.from('\n')
/** Standard output and standard error. */
const OUTPUTS = [1, 2]

function statOf(file: string | number): BigIntStats | undefined {
  const it = file === STANDARD_INPUT ? 0 : file
  try {
    return typeof it === 'number' ? fstatSync(it, { bigint: true }) : statSync(it, { bigint: true })
  } catch {
    // Whoever opens the file reports that.
    return undefined
  }
}

function isSameFile(path: string, other: string | number): boolean {
  const [a, b] = [statOf(path), statOf(other)]
  return a
    ? a.isFile() && a.ino === b?.ino && a.dev === b.dev
    : typeof other === 'string' && resolve(path) === resolve(other)
}

/** Renames a file with content to the first free one of `path.1`, `path.2` and so on, and gives that name. */
function moveAside(path: string): string | undefined {
  const stats = statOf(path)
  if (!stats?.isFile() || stats.size === 0n) return undefined
  const target = realpathSync(path) === resolve(path) ? path : realpathSync(path)
  let number = 1
  while (existsSync(`${target}.${number}`)) number++
  renameSync(target, `${target}.${number}`)
  if (!existsSync(path)) return `${target}.${number}`
  // A path such as /dev/fd/3 follows its file to any name, so that file stays and is added to.
  renameSync(`${target}.${number}`, target)
  return undefined
}

async function startsWith(path: string, start: string): Promise<boolean> {
  const file = new Input(path)
  let at = 0
  for await (const piece of new Input(start).pieces()) {
    if (!piece.equals(await file.read(at, at + piece.length))) return false
    at += piece.length
  }
  return true
}

/** Rows that an earlier run kept may exist nowhere else, so they are dropped only if this run has kept them again. */
export class Rejects {
  /** Why rows could not be kept, once that has happened. */
  failure: string | undefined
  readonly #file: number
  #rows = 0
  /** Where the file's earlier content is. */
  #earlier: string | undefined
  #header: string | undefined

  constructor(
    readonly path: string,
    inputs: string[],
    private readonly reading: AbortController,
  ) {
    if (path === STANDARD_INPUT) throw new UsageError('--rejects needs the name of a file.')
    if (inputs.some((input) => isSameFile(path, input)))
      throw new UsageError('--rejects names an input. Choose another file.')
    // Opened again, the file would have a second position, and the command's own output would overwrite the rows.
    const output = OUTPUTS.find((descriptor) => isSameFile(path, descriptor))
    try {
      if (output === undefined) this.#earlier = moveAside(path)
      this.#file = output ?? openSync(path, 'a', 0o600)
    } catch (error) {
      throw new Error(cannotWrite(path, error))
    }
  }

  /** `header` goes before the first of a CSV file's lines, so that they can be corrected and sent. */
  keep(rows: Buffer[], header?: string): void {
    if (rows.length === 0 || this.failure) return
    const lines = header !== undefined && header !== this.#header ? [Buffer.from(header), ...rows] : rows
    this.#header = header ?? this.#header
    try {
      appendFileSync(this.#file, Buffer.concat(lines.flatMap((line) => [line, NEWLINE])))
      this.#rows += rows.length
    } catch (error) {
      this.failure = cannotWrite(this.path, error)
      this.reading.abort()
    }
  }

  /** It gives what the user should know about the file. */
  async close(): Promise<string | undefined> {
    if (!OUTPUTS.includes(this.#file)) closeSync(this.#file)
    const kept = `Kept ${count(this.#rows, 'refused row')} in ${this.path}.`
    if (this.#earlier === undefined) return this.#rows > 0 ? kept : undefined
    const isKeptAgain = await startsWith(this.path, this.#earlier).catch(() => false)
    if (!isKeptAgain) return `${kept} What it held before is now in ${this.#earlier}.`
    unlinkSync(this.#earlier)
    return kept
  }
}

const cannotWrite = (path: string, error: unknown) =>
  `Refused rows cannot be written to ${path} (${(error as NodeJS.ErrnoException).code}).`
