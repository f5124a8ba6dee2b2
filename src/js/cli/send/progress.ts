import { statSync } from 'node:fs'
import { count, printNote } from '../common'
import { STANDARD_INPUT } from '../rows'

const REDRAW_MS = 100
const BAR_WIDTH = 24
const CLEAR_LINE = '\r\x1b[K'

/** A bar on standard error, if that is a terminal. */
export class Progress {
  readBytes = 0
  sentRows = 0
  /** NaN if an input is a pipe. */
  readonly #totalBytes: number
  #timer: NodeJS.Timeout | undefined

  constructor(paths: string[]) {
    this.#totalBytes = paths.reduce((sum, path) => sum + sizeOf(path), 0)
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
    const share = Math.min(1, this.readBytes / this.#totalBytes)
    const bar = Number.isNaN(share)
      ? ''
      : `[${'#'.repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH, '-')}] ${Math.floor(share * 100)}%  `
    const line = `${bar}${(this.readBytes / 1e6).toFixed(1)} MB read, ${count(this.sentRows, 'row')} sent`
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1))
  }
}

function sizeOf(path: string): number {
  if (path === STANDARD_INPUT) return Number.NaN
  try {
    const stats = statSync(path)
    return stats.isFIFO() ? Number.NaN : stats.size
  } catch {
    // The reader reports it.
    return 0
  }
}
