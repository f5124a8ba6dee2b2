import type { Catalog } from '../catalog'
import { delay, RealDate } from '../clock'
import type { ObjectName } from '../identifiers'
import type { EmulatorOptions } from '../types'
import { type ParsedRow, parseFile } from './parse'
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
  /** Every path that was announced, however its load ended. */
  seen: Set<string>
  /** The loads that have ended, oldest first. */
  entries: FileEntry[]
}

/** Loads staged files into tables, as a pipe with `ON_ERROR = CONTINUE` does. */
export class FileLoads {
  readonly stage = new Stage()
  readonly #histories = new Map<string, History>()
  readonly #catalog: Catalog
  readonly #rejectRow: EmulatorOptions['rejectRow']
  #isClosed = false

  constructor(catalog: Catalog, rejectRow: EmulatorOptions['rejectRow']) {
    this.#catalog = catalog
    this.#rejectRow = rejectRow
  }

  entriesOf(pipe: ObjectName): readonly FileEntry[] {
    return this.#historyOf(pipe).entries
  }

  announce(pipe: ObjectName, path: string, delayMs: number): void {
    const { seen, entries } = this.#historyOf(pipe)
    if (seen.has(path)) return
    seen.add(path)
    if (delayMs === Infinity) return
    const timeReceived = new RealDate().toISOString()
    void delay(delayMs).then(() => {
      if (!this.#isClosed) entries.push(this.#load(pipe, path, timeReceived))
    })
  }

  close(): void {
    this.#isClosed = true
    this.stage.close()
  }

  #historyOf({ database, schema, name }: ObjectName): History {
    const key = JSON.stringify([database, schema, name])
    const history = this.#histories.get(key) ?? { seen: new Set(), entries: [] }
    this.#histories.set(key, history)
    return history
  }

  #judge(row: ParsedRow): ParsedRow {
    const error = row.error ?? this.#rejectRow?.(JSON.parse(row.json))
    return typeof error === 'string' ? { line: row.line, error } : row
  }

  #load(pipe: ObjectName, path: string, timeReceived: string): FileEntry {
    const bytes = this.stage.read(path)
    const rows = parseFile(path, bytes).map((row) => this.#judge(row))
    const kept = rows.flatMap((row) => (row.error === undefined ? row.json : []))
    const firstBad = rows.find((row) => row.error !== undefined)
    this.#catalog.insert(pipe, { bytes: Buffer.from(kept.join('\n')), encoding: 'identity' })
    return {
      path,
      fileSize: bytes?.length ?? 0,
      timeReceived,
      lastInsertTime: new RealDate().toISOString(),
      rowsParsed: rows.length,
      rowsInserted: kept.length,
      errorsSeen: rows.length - kept.length,
      firstError: firstBad?.error,
      firstErrorLineNum: firstBad?.line,
      complete: true,
      status: !firstBad ? 'LOADED' : kept.length > 0 ? 'PARTIALLY_LOADED' : 'LOAD_FAILED',
    }
  }
}
