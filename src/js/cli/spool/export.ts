import { inspectSpool } from '../../core'
import {
  count,
  EXIT,
  formatTableName,
  parseTableName,
  printNote,
  storedParts,
  type TableName,
  UsageError,
} from '../common'
import { printStream } from '../output'
import { type Backlog, nameOf, type Summary, summarise } from './summary'

const keyOf = (table: TableName) => JSON.stringify(storedParts(table))

/** Rows carry no mark of their table, so the output holds only one table's. */
function choose({ destinations: backlogs, problems }: Summary, wanted: TableName | undefined): Backlog[] {
  const known = backlogs.map(nameOf).join(', ') || 'no table'
  if (wanted === undefined) {
    if (new Set(backlogs.map(({ table, destination }) => table ?? destination)).size <= 1) return backlogs
    throw new UsageError(`The spool holds rows for several tables. Name one with --table: ${known}.`)
  }
  const chosen = backlogs.filter(({ table }) => table !== null && keyOf(parseTableName(table)) === keyOf(wanted))
  if (chosen.length > 0) return chosen
  // The table's rows may be in a file that cannot be read.
  for (const problem of problems) fail(problem)
  throw new Error(`The spool holds no rows for ${formatTableName(wanted)}. It has rows for ${known}.`)
}

export async function exportRows(dir: string, flags: { table?: TableName }): Promise<void> {
  const exported = choose(summarise(dir), flags.table).map(({ destination }) => destination)
  function* texts() {
    for (const found of inspectSpool(dir, exported)) {
      if (found.type === 'batch' && found.text !== null) yield found.text
      if (found.type === 'deadLetters') printNote(`note: ${found.file} holds refused rows, which are not exported.`)
      if (found.type === 'damage')
        fail(`${found.file} is damaged, and ${found.rows ? count(found.rows, 'row') : 'some rows'} of it may be lost.`)
      if (found.type === 'unreadable') fail(`${found.file} cannot be read: ${found.message}.`)
    }
  }
  await printStream(texts())
}

function fail(problem: string): void {
  printNote(`error: ${problem}`)
  process.exitCode = EXIT.failed
}
