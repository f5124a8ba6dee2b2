import { Connection, openAccount } from '../../core'
import { count, EXIT, print, printError, printJson, printNote, profileSource } from '../common'
import { givingUpAfter, printLog } from '../table-client'
import { startCounting } from './rejections'
import { type Backlog, nameOf, summarise } from './summary'

/** In an outage, the rows wait this long for a first status. */
const STATUS_TIMEOUT_SECONDS = 10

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

/** A connection takes on the rows that it finds in its spool, and its `close` waits for them. */
async function sendAll(dir: string, { profilePath, formerHost }: Route, timeoutSeconds: number) {
  const connection = new Connection({ profilePath, spool: { dir } }, formerHost)
  let hasFailed = false
  await connection.close({ timeoutMs: timeoutSeconds * 1000 }).catch((error: unknown) => {
    hasFailed = true
    printError(error)
  })
  return { hasFailed, stats: connection.getStats() }
}

async function sendAndCount(dir: string, backlogs: Backlog[], route: Route, timeoutSeconds: number) {
  // The first counts need a connection with no spool, because the other starts to send as soon as it exists.
  const tuning = givingUpAfter(Math.min(timeoutSeconds, STATUS_TIMEOUT_SECONDS))
  const statuses = new Connection({ profilePath: route.profilePath, ...tuning })
  try {
    const sendable = backlogs.filter(({ host }) => route.hosts.has(host))
    const countRejections = await startCounting(statuses, sendable)
    const { hasFailed, stats } = await sendAll(dir, route, timeoutSeconds)
    const { rowsAcknowledged: sentRows, rowsFailed: failedRows } = stats
    const { rejectedRows, isCountFinal } = await countRejections(sentRows)
    // The sender may have seen rejections in a table whose first count could not be read.
    const mostRejected = Math.max(rejectedRows ?? 0, stats.rowsRejected)
    return { hasFailed, sentRows, failedRows, rejectedRows: mostRejected, isCountFinal }
  } finally {
    await statuses.close()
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
  if (rejectedRows > 0) {
    const rejected = `Snowflake rejected ${count(rejectedRows, 'row')} meanwhile, from this or another producer.`
    printNote(`error: ${rejected} Run snowfeed errors.`)
  }
  if (!isCountFinal)
    printNote('warn: Snowflake has not counted all the rows, and may still reject some. Check with snowfeed status.')

  const ok = !hasFailed && failedRows + rejectedRows + remainingRows + problems.length === 0
  if (flags.json) printJson({ ok, sentRows, failedRows, rejectedRows, remainingRows })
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
