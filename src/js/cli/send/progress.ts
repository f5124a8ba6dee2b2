import { count, printNote } from '../common'
import { oneLine } from '../output'

const REDRAW_MS = 100
const BAR_WIDTH = 24
const CLEAR_LINE = '\r\x1b[K'

/** A bar on standard error, if that is a terminal. */
export class Progress {
  sentRows = 0
  /** The file that is being read through before any of it is sent. */
  checking: string | undefined
  #readBytes = 0
  #timer: NodeJS.Timeout | undefined

  /** `totalBytes` is NaN if an input is a pipe. */
  constructor(private readonly totalBytes: number) {}

  addRead(bytes: number): void {
    this.#readBytes += bytes
  }

  start(): void {
    if (!process.stderr.isTTY || process.env.TERM === 'dumb') return
    this.#timer = setInterval(() => this.#draw(), REDRAW_MS)
    this.#draw()
  }

  /** Prints a line without tearing the bar. */
  readonly note = (text: string): void => printNote(this.#timer ? CLEAR_LINE + text : text)

  end(): void {
    if (this.#timer) process.stderr.write(CLEAR_LINE)
    clearInterval(this.#timer)
    this.#timer = undefined
  }

  #draw(): void {
    const share = Math.min(1, this.#readBytes / this.totalBytes)
    const bar = Number.isNaN(share)
      ? ''
      : `[${'#'.repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH, '-')}] ${Math.floor(share * 100)}%  `
    const done = `${(this.#readBytes / 1e6).toFixed(1)} MB read, ${count(this.sentRows, 'row')} sent`
    const line = bar + (this.checking === undefined ? done : `checking ${oneLine(this.checking)}`)
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1))
  }
}
