// The file that `--rejects` names.
import { appendFileSync, closeSync, openSync, renameSync, statSync } from 'node:fs'
import { UsageError } from '../common'

const NEWLINE = Buffer.from('\n')

const statOf = (path: string) => statSync(path, { throwIfNoEntry: false, bigint: true })

/** Rows that an earlier run kept may exist nowhere else, so they are replaced only by a run that has read everything. */
export class Rejects {
  rows = 0
  /** Why rows could not be kept, once that has happened. */
  failure: string | undefined
  /** Where the rows are. */
  written: string
  readonly #file: number
  #header: string | undefined

  constructor(
    readonly path: string,
    inputs: string[],
    private readonly reading: AbortController,
  ) {
    try {
      const earlier = statOf(path)
      this.written = earlier?.isFile() && earlier.size > 0 ? `${path}.new` : path
      for (const output of [earlier, statOf(this.written)]) {
        const isOutput = (input: string) => statOf(input)?.ino === output?.ino && statOf(input)?.dev === output?.dev
        if (output?.isFile() && inputs.some(isOutput))
          throw new UsageError('--rejects names an input. Choose another file.')
      }
      this.#file = openSync(this.written, 'w', 0o600)
    } catch (error) {
      throw error instanceof UsageError ? error : new Error(cannotWrite(path, error))
    }
  }

  /** `header` goes before the first of a CSV file's lines, so that they can be corrected and sent. */
  keep(rows: Buffer[], header?: string): void {
    if (rows.length === 0 || this.failure) return
    const lines = header !== undefined && header !== this.#header ? [Buffer.from(header), ...rows] : rows
    this.#header = header ?? this.#header
    try {
      appendFileSync(this.#file, Buffer.concat(lines.flatMap((line) => [line, NEWLINE])))
      this.rows += rows.length
    } catch (error) {
      this.failure = cannotWrite(this.written, error)
      this.reading.abort()
    }
  }

  close(isComplete: boolean): void {
    closeSync(this.#file)
    if (!isComplete || this.failure || this.written === this.path) return
    renameSync(this.written, this.path)
    this.written = this.path
  }
}

const cannotWrite = (path: string, error: unknown) =>
  `Refused rows cannot be written to ${path} (${(error as NodeJS.ErrnoException).code}).`
