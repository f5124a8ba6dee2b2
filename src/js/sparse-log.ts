import { type LogRecord, log } from './log'
import { nowMs } from './timers'

const INTERVAL_MS = 30_000

/** Logs each kind of record at most every 30 s. Its `count` says how many there were since the last one. */
export class SparseLog {
  readonly #kinds = new Map<string, { nextMs: number; count: number }>()

  /** The kinds are kept for good, so give a `kind` if the message can take many forms. */
  write(level: LogRecord['level'], message: string, fields?: LogRecord['fields'], kind = message): void {
    const state = this.#kinds.get(kind) ?? { nextMs: 0, count: 0 }
    this.#kinds.set(kind, state)
    state.count++
    if (nowMs() < state.nextMs) return
    log(level, message, { ...fields, count: state.count })
    Object.assign(state, { nextMs: nowMs() + INTERVAL_MS, count: 0 })
  }
}
