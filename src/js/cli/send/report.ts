import { once } from 'node:events'
import { placeOf } from '../output'
import type { Progress } from './progress'

/** Standard error gets them all. The report keeps a few, so that memory stays constant. */
const MAX_LISTED_PROBLEMS = 100

interface FileProblem {
  file: string
  /** `null` if it is about the whole file. */
  line: number | null
  message: string
}

export interface SendCounts {
  /** They were acknowledged, or with `--exactly-once` committed. */
  sentRows: number
  /** They were read, and not acknowledged. */
  failedRows: number
  problemCount: number
  problems: FileProblem[]
}

/** What has become of the rows so far. */
export class Report {
  readonly counts: SendCounts = { sentRows: 0, failedRows: 0, problemCount: 0, problems: [] }

  constructor(readonly progress: Progress) {}

  addSent(rows: number): void {
    this.counts.sentRows += rows
    this.progress.sentRows += rows
  }

  addProblems(file: string, problems: Omit<FileProblem, 'file'>[]): void {
    if (problems.length === 0) return
    for (const { line, message } of problems)
      if (++this.counts.problemCount <= MAX_LISTED_PROBLEMS) this.counts.problems.push({ file, line, message })
    this.progress.note(problems.map(({ line, message }) => `${placeOf(file, line)}: ${message}`).join('\n'))
  }

  addProblem(file: string, line: number | null, message: string): void {
    this.addProblems(file, [{ line, message }])
  }

  /** Messages would otherwise pile up behind a slow reader of standard error. One that has left is not waited for. */
  async keepPace(signal: AbortSignal): Promise<void> {
    if (process.stderr.writableNeedDrain) await once(process.stderr, 'drain', { signal }).catch(() => {})
  }
}
