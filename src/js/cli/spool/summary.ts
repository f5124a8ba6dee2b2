import { inspectSpool } from '../../core'

export interface Backlog {
  /** The table and its host, in a sentence. */
  destination: string
  /** These two are `null` for ClickHouse. */
  table: string | null
  host: string | null
  rows: number
  bytes: number
  oldest: Date
}

export interface Summary {
  dir: string
  destinations: Backlog[]
  lostRows: number
  deadLetters: { file: string; bytes: number }[]
  /** Damaged files that were kept after the rows that could be read were sent. */
  setAside: string[]
  problems: string[]
}

export function summarise(dir: string): Summary {
  const backlogs = new Map<string, Backlog>()
  const summary: Summary = { dir, destinations: [], lostRows: 0, deadLetters: [], setAside: [], problems: [] }
  for (const found of inspectSpool(dir)) {
    if (found.type === 'batch') {
      const { destination, table, host } = found
      const backlog = backlogs.get(destination) ?? { destination, table, host, rows: 0, bytes: 0, oldest: new Date() }
      backlog.rows += found.rows
      backlog.bytes += found.bytes
      backlog.oldest = new Date(Math.min(backlog.oldest.getTime(), found.appendedMs))
      backlogs.set(destination, backlog)
    } else if (found.type === 'deadLetters') {
      summary.deadLetters.push({ file: found.file, bytes: found.bytes })
    } else if (found.type === 'setAside') {
      summary.setAside.push(found.file)
    } else {
      const problem =
        found.type === 'damage' ? `${found.file} is damaged.` : `${found.file} cannot be read: ${found.message}.`
      summary.lostRows += found.type === 'damage' ? found.rows : 0
      if (!summary.problems.includes(problem)) summary.problems.push(problem)
    }
  }
  summary.destinations = [...backlogs.values()].sort((a, b) => (a.destination < b.destination ? -1 : 1))
  return summary
}

export const nameOf = ({ destination, table, host }: Backlog) => (table === null ? destination : `${table} on ${host}`)
