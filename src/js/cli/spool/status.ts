import { count, EXIT, print, printJson } from '../common'
import { nameOf, summarise } from './summary'

export function status(dir: string, flags: { json?: boolean }): void {
  const summary = summarise(dir)
  const { destinations, lostRows, deadLetters, setAside, problems } = summary
  if (problems.length + setAside.length > 0) process.exitCode = EXIT.failed
  if (flags.json) {
    printJson(summary)
    return
  }
  if (destinations.length + problems.length === 0) print(`No rows wait in ${dir}.`)
  for (const backlog of destinations) {
    const { rows, bytes, oldest } = backlog
    print(
      `${nameOf(backlog)}: ${count(rows, 'row')} in ${count(bytes, 'byte')}, the oldest from ${oldest.toISOString()}`,
    )
  }
  for (const { file, bytes } of deadLetters) print(`${file}: ${count(bytes, 'byte')} of refused rows`)
  for (const file of setAside)
    print(`${file} was damaged, and rows may be lost. The rows that could be read were sent.`)
  for (const problem of problems) print(problem)
  if (lostRows > 0) print(`Damage has cost ${count(lostRows, 'row')}.`)
}
