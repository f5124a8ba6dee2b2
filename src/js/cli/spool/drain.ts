import { Connection, openAccount } from '../../core'
import { count, EXIT, print, printError, printJson, printNote, profileSource } from '../common'
import { printLog } from '../table-client'
import { type Backlog, nameOf, summarise } from './summary'

interface Flags {
  profile?: string
  fromHost?: string
  timeout: number
  json?: boolean
}

export async function drain(dir: string, flags: Flags): Promise<void> {
  // This also stops a mistyped directory from being created.
  summarise(dir)
  printLog()
  const source = profileSource(flags.profile)
  const account = await openAccount(source)
  account.close()
  const hosts = [new URL(account.url).hostname, flags.fromHost?.toLowerCase().replace(/^\w+:\/\/|(:\d+)?\/?$/g, '')]

  const connection = new Connection({ profilePath: source.profilePath, spool: { dir } }, hosts[1])
  let hasFailed = false
  await connection.close({ timeoutMs: flags.timeout * 1000 }).catch((error: unknown) => {
    hasFailed = true
    printError(error)
  })
  const { rowsAcknowledged: sentRows, rowsFailed: failedRows } = connection.getStats()
  const { destinations, problems } = summarise(dir)
  const remainingRows = destinations.reduce((sum, { rows }) => sum + rows, 0)
  for (const backlog of destinations)
    printNote(`${count(backlog.rows, 'row')} for ${nameOf(backlog)} remain. ${adviceFor(backlog, hosts, hasFailed)}`)
  for (const problem of problems) printNote(problem)

  const ok = !hasFailed && failedRows + remainingRows + problems.length === 0
  if (flags.json) printJson({ ok, sentRows, failedRows, remainingRows })
  else print(`Sent ${count(sentRows, 'row')}.${failedRows > 0 ? ` ${count(failedRows, 'row')} failed.` : ''}`)
  if (!ok) process.exitCode = EXIT.failed
}

function adviceFor({ host }: Backlog, hosts: (string | undefined)[], hasFailed: boolean): string {
  if (host === null) return 'Start their producer, or use snowfeed spool export.'
  if (!hosts.includes(host)) return `If that was this account's host, add --from-host ${host}.`
  return hasFailed
    ? 'Run this again once the error above is fixed.'
    : 'A running producer holds them, and will send them.'
}
