import { BatchBuilder, type Destination } from '../batch'
import { after, RealDate } from '../clock'
import type { CommitLog } from '../commit-log'
import { type ObjectName, printObjectName } from '../identifiers'
import type { EmulatorOptions } from '../types'
import { isCsvName, parseFile } from './parse'
import { Stage } from './stage'

/** The wire form of a file in a report or in the history. */
export interface FileEntry {
  path: string
  fileSize: number
  timeReceived: string
  lastInsertTime: string
  rowsParsed: number
  rowsInserted: number
  errorsSeen: number
  firstError?: string
  firstErrorLineNum?: number
  complete: true
  status: 'LOADED' | 'PARTIALLY_LOADED' | 'LOAD_FAILED'
}

interface History {
  /** Every path that was queued, however its load ended. */
  seen: Set<string>
  /** The loads that have ended, oldest first. */
  entries: FileEntry[]
}

/** Loads staged files into tables. */
export class FileLoads {
  readonly stage = new Stage()
  readonly #histories = new Map<string, History>()
  readonly #commitLog: CommitLog
  readonly #rejectRow: EmulatorOptions['rejectRow']
  /** The loads that have not begun, each with the function that cancels its timer. */
  readonly #queued = new Map<() => void, (() => void) | undefined>()

  constructor(commitLog: CommitLog, rejectRow: EmulatorOptions['rejectRow']) {
    this.#commitLog = commitLog
    this.#rejectRow = rejectRow
  }

  entriesOf(pipe: ObjectName): readonly FileEntry[] {
    return this.#historyOf(pipe).entries
  }

  enqueue(destination: Destination, path: string, delayMs: number): void {
    const { seen, entries } = this.#historyOf(destination.pipeName)
    if (seen.has(path)) return
    seen.add(path)
    const timeReceived = new RealDate().toISOString()
    const load = () => {
      this.#queued.get(load)?.()
      this.#queued.delete(load)
      entries.push(this.#load(destination, path, timeReceived))
    }
    this.#queued.set(load, delayMs === Infinity ? undefined : after(delayMs, load))
  }

  /** Loads what is queued, and lets every path be queued again. */
  reset(): void {
    for (const load of this.#queued.keys()) load()
    for (const { seen } of this.#histories.values()) seen.clear()
  }

  close(): void {
    for (const cancelTimer of this.#queued.values()) cancelTimer?.()
    this.#queued.clear()
    this.stage.close()
  }

  #historyOf(pipe: ObjectName): History {
    const history = this.#histories.get(printObjectName(pipe)) ?? { seen: new Set(), entries: [] }
    this.#histories.set(printObjectName(pipe), history)
    return history
  }

  #load(destination: Destination, path: string, timeReceived: string): FileEntry {
    const bytes = this.stage.read(path)
    const rows = parseFile(path, bytes)
    const builder = new BatchBuilder(destination, this.#rejectRow, isCsvName(path))
    const bad = rows.flatMap((row) => {
      const error = row.error === undefined ? builder.add(row.json) : row.error
      return error === undefined ? [] : { line: row.line, error }
    })
    const [firstBad] = bad
    const isSkipped = firstBad && destination.skipsFile?.(bad.length, rows.length)
    if (isSkipped) builder.discardRows()
    const rowsInserted = isSkipped ? 0 : rows.length - bad.length
    const details = { pipe_name: destination.pipeName.name }
    this.#commitLog.commit(builder.build(rows.length), { service: 'snowpipe', details })
    return {
      path,
      fileSize: bytes?.length ?? 0,
      timeReceived,
      lastInsertTime: new RealDate().toISOString(),
      rowsParsed: rows.length,
      rowsInserted,
      errorsSeen: bad.length,
      firstError: firstBad?.error,
      firstErrorLineNum: firstBad?.line,
      complete: true,
      status: !firstBad ? 'LOADED' : rowsInserted > 0 ? 'PARTIALLY_LOADED' : 'LOAD_FAILED',
    }
  }
}
