import { type StreamingIngestElasticChannel, StreamingIngestError } from '../../core'
import { count, describeError } from '../common'
import { nameOfInput, readRows } from '../rows'
import type { Progress } from './progress'

/** Standard error gets them all. The report keeps a few, so that memory stays constant. */
const MAX_LISTED_PROBLEMS = 100

interface Problem {
  file: string
  /** `null` if it is about the whole file. */
  line: number | null
  message: string
}

export interface SendCounts {
  /** Acknowledged. */
  sentRows: number
  /** Read, but not acknowledged. */
  failedRows: number
  problemCount: number
  problems: Problem[]
}

/** The rows of one file that failed in one way. */
interface FailedRows {
  file: string
  error: StreamingIngestError
  rows: number
  firstLine: number
  lastLine: number
}

const hasCode = (error: unknown, code: string) => error instanceof StreamingIngestError && error.errorCode === code

/** Goes on past a bad row or file. Stops reading once the service fails, since later rows would fail too. */
export class Sender {
  readonly #counts: SendCounts = { sentRows: 0, failedRows: 0, problemCount: 0, problems: [] }
  readonly #failures = new Map<string, FailedRows>()
  readonly #reading = new AbortController()
  #pendingRows = 0
  #onIdle: (() => void) | undefined

  constructor(
    private readonly channel: StreamingIngestElasticChannel,
    private readonly progress: Progress,
    stop: AbortSignal,
  ) {
    stop.addEventListener('abort', () => this.#reading.abort())
  }

  async send(paths: string[]): Promise<SendCounts> {
    this.progress.start()
    for (const path of paths) await this.#sendFile(path)
    if (this.#pendingRows > 0) {
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve
      })
    }
    for (const failure of this.#failures.values())
      this.#report(failure.file, failure.firstLine, describeFailure(failure))
    return this.#counts
  }

  async #sendFile(path: string): Promise<void> {
    const file = nameOfInput(path)
    const { signal } = this.#reading
    const onBytes = (bytes: number) => {
      this.progress.readBytes += bytes
    }
    let lastLine = 0
    let rowsOnLastLine = 0
    try {
      signal.throwIfAborted()
      for await (const item of readRows(path, { onBytes, signal })) {
        if ('problem' in item) this.#report(file, item.line, item.problem)
        else while (!this.#append(file, item.line, item.json)) await this.channel.waitForCapacity({ signal })
        rowsOnLastLine = item.line === lastLine ? rowsOnLastLine + 1 : 1
        lastLine = item.line
      }
      if (lastLine === 0) this.progress.note(`warn: ${file} has no rows.`)
    } catch (error) {
      // The reader's messages start with the file's name.
      if (!signal.aborted) this.#report(file, null, describeError(error).replace(`${file}: `, ''))
      else if (lastLine === 0) this.#report(file, null, 'Stopped before this input. None of it was sent.')
      else
        this.#report(
          file,
          lastLine,
          `Stopped after ${rowsOnLastLine > 1 ? `row ${rowsOnLastLine} of this line` : 'the row that starts here'}. Later rows were not sent.`,
        )
    }
  }

  /** Gives false if there is no room for the row yet. */
  #append(file: string, line: number, json: string): boolean {
    try {
      this.channel.appendJsonWithWait(json).then(this.#onSent, (error) => this.#onFailed(file, line, error))
      this.#pendingRows++
    } catch (error) {
      if (hasCode(error, 'ReceiverSaturated')) return false
      if (!hasCode(error, 'InvalidArgument')) throw error
      this.#report(file, line, describeError(error))
    }
    return true
  }

  readonly #onSent = (): void => {
    this.progress.sentRows = ++this.#counts.sentRows
    this.#settle()
  }

  #onFailed(file: string, line: number, error: StreamingIngestError): void {
    this.#counts.failedRows++
    // A row that is too large for a request fails alone.
    if (hasCode(error, 'InvalidRequest')) this.#report(file, line, describeError(error))
    else {
      const key = `${error.errorCode} ${error.outcome} ${file}`
      const { rows = 0, firstLine = line, lastLine = line } = this.#failures.get(key) ?? {}
      this.#failures.set(key, {
        file,
        error,
        rows: rows + 1,
        firstLine: Math.min(firstLine, line),
        lastLine: Math.max(lastLine, line),
      })
      this.#reading.abort()
    }
    this.#settle()
  }

  #settle(): void {
    if (--this.#pendingRows === 0) this.#onIdle?.()
  }

  #report(file: string, line: number | null, message: string): void {
    if (++this.#counts.problemCount <= MAX_LISTED_PROBLEMS) this.#counts.problems.push({ file, line, message })
    this.progress.note(`${file}${line === null ? '' : `:${line}`}: ${message}`)
  }
}

function describeFailure({ error, rows, lastLine }: FailedRows): string {
  const outcome =
    error.outcome === 'not-stored'
      ? 'None was stored.'
      : 'Some may be stored, so sending them again may duplicate them.'
  return `${count(rows, 'row')} from here to line ${lastLine} failed. ${outcome} ${describeError(error)}`
}
