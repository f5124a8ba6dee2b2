import { BatchBuilder, type Destination, wasDropped } from '../batch'
import { after, RealDate } from '../clock'
import type { CommitLog } from '../commit-log'
import { printObjectName } from '../identifiers'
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

/** A load that has ended. The loads of a pipe are numbered from 1. */
interface LoadEvent {
  sequence: number
  file: FileEntry
}

interface History {
  /** See `Destination.owner`. */
  owner: object | undefined
  /** Every path that was queued, however its load ended. */
  seen: Set<string>
  /** By path, oldest first. */
  events: Map<string, LoadEvent>
  lastSequence: number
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

  eventsOf(destination: Destination): { events: LoadEvent[]; lastSequence: number } {
    const { events, lastSequence } = this.#historyOf(destination)
    return { events: [...events.values()], lastSequence }
  }

  enqueue(destination: Destination, path: string, delayMs: number): void {
    const history = this.#historyOf(destination)
    if (history.seen.has(path)) return
    history.seen.add(path)
    // A load of this path from before a reset would be taken for the result of this one.
    history.events.delete(path)
    const timeReceived = new RealDate().toISOString()
    const load = () => {
      this.#queued.get(load)?.()
      this.#queued.delete(load)
      const file = this.#load(destination, path, timeReceived)
      history.events.set(path, { sequence: ++history.lastSequence, file })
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

  #historyOf(destination: Destination): History {
    const { pipeName, owner } = destination
    let history = this.#histories.get(printObjectName(pipeName))
    if (!history || wasDropped(history.owner, destination)) {
      // The numbers carry on, so that a client's `beginMark` skips no load of the new pipe.
      history = { owner, seen: new Set(), events: new Map(), lastSequence: history?.lastSequence ?? 0 }
      this.#histories.set(printObjectName(pipeName), history)
    }
    history.owner = owner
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
