import { Connection, openAccount } from '../../core'
import { count, EXIT, print, printError, printJson, printNote, profileSource } from '../common'
import { printLog } from '../table-client'
import { startCounting } from './rejections'
import { type Backlog, nameOf, summarise } from './summary'

interface Flags {
  profile?: string
  fromHost?: string
  timeout: number
  json?: boolean
}

/** The profile, and the hosts whose rows may be sent with it. */
interface Route {
  profilePath: string | undefined
  formerHost: string | undefined
  hosts: Set<string | null>
}

async function routeOf({ profile, fromHost }: Flags): Promise<Route> {
  const source = profileSource(profile)
  const account = await openAccount(source)
  account.close()
  // The flag may hold a whole URL.
  const formerHost = fromHost?.toLowerCase().replace(/^\w+:\/\/|(:\d+)?\/?$/g, '')
  const hosts = new Set([new URL(account.url).hostname, ...(formerHost ? [formerHost] : [])])
  return { profilePath: source.profilePath, formerHost, hosts }
}

/** One connection both sends and counts, because some credentials are good for only one sign-in. */
async function sendAndCount(dir: string, backlogs: Backlog[], route: Route, timeoutSeconds: number) {
  const { profilePath, formerHost, hosts } = route
  const sendable = backlogs.filter(({ host }) => hosts.has(host))
  const connection = new Connection({ profilePath, spool: { dir } }, { formerHost })
  let hasFailed = false
  const fail = (error: unknown) => {
    hasFailed = true
    printError(error)
  }
  try {
    const countRejections = await startCounting(connection, sendable, timeoutSeconds)
    await connection.waitForFlush({ timeoutMs: timeoutSeconds * 1000 }).catch(fail)
    const counted = await countRejections()
    await connection.close({ waitForFlush: false }).catch(fail)
    const { rowsAcknowledged: sentRows, rowsFailed: failedRows, rowsRejected } = connection.getStats()
    // The connection may have seen rejections in a table whose first count could not be read.
    const rejectedRows = rowsRejected > (counted.rejectedRows ?? 0) ? rowsRejected : counted.rejectedRows
    // It goes on sending while it counts, as when a producer ends meanwhile.
    const isCountFinal = counted.isCountFinal && counted.checkedRows === sentRows
    return { hasFailed, sentRows, failedRows, rejectedRows, isCountFinal }
  } finally {
    await connection.close({ waitForFlush: false })
  }
}

export async function drain(dir: string, flags: Flags): Promise<void> {
  const backlogs = summarise(dir).destinations
  printLog()
  const route = await routeOf(flags)
  const outcome = await sendAndCount(dir, backlogs, route, flags.timeout)
  const { hasFailed, sentRows, failedRows, rejectedRows, isCountFinal } = outcome

  const { destinations, problems } = summarise(dir)
  const remainingRows = destinations.reduce((sum, { rows }) => sum + rows, 0)
  for (const backlog of destinations)
    printNote(`Not sent: ${count(backlog.rows, 'row')} for ${nameOf(backlog)}. ${adviceFor(backlog, route, hasFailed)}`)
  for (const problem of problems) printNote(problem)
  if (rejectedRows) {
    const rejected = `Snowflake rejected ${count(rejectedRows, 'row')} meanwhile, from this or another producer.`
    printNote(`error: ${rejected} Run snowfeed errors.`)
  }
  if (!isCountFinal)
    printNote('warn: Snowflake has not counted all the rows, and may still reject some. Check with snowfeed status.')

  const ok = !hasFailed && !rejectedRows && failedRows + remainingRows + problems.length === 0
  if (flags.json) printJson({ ok, sentRows, failedRows, rejectedRows, isCountFinal, remainingRows })
  else print(`Sent ${count(sentRows, 'row')}.${failedRows > 0 ? ` ${count(failedRows, 'row')} failed.` : ''}`)
  if (!ok) process.exitCode = EXIT.failed
}

function adviceFor({ host }: Backlog, { hosts }: Route, hasFailed: boolean): string {
  if (host === null) return 'Start their producer, or use snowfeed spool export.'
  if (!hosts.has(host)) return `If that was this account's host, add --from-host ${host}.`
  return hasFailed
    ? 'Run this again once the error above is fixed.'
    : 'A running producer holds them, and will send them.'
}
