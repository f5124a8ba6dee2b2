import { once } from 'node:events'
import type { Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { type Command, Option } from 'commander'
import { createCollector, segmentTable } from '../../collector'
import { type Connection, connect, StreamingIngestError } from '../../core'
import { DEFAULT_SCHEMA } from '../../sql/names'
import { TEMPLATES } from '../../sql/templates'
import {
  DEFAULT_SPOOL,
  describeError,
  examples,
  formatTableName,
  parsePort,
  print,
  printNote,
  profileOption,
  profileSource,
  tableOption,
  UsageError,
} from '../common'
import { stopRequest } from '../signals'
import { secondsOption } from '../table-client'
import { type CollectFlags, parseCount, parseList, readWriteKeys, WRITE_KEYS_VARIABLE } from './flags'
import { BrowserLibrary, LIBRARY } from './library'
import { WatchedChannel } from './readiness'
import { Service } from './service'

const DEFAULT_TABLE = [...DEFAULT_SCHEMA, TEMPLATES.segment.tableName].join('.')
/** Connections that wait to be accepted. Node's default turns a burst of visitors away. */
const BACKLOG = 4096
/** Twice this fits in the 10 s that Docker gives. */
const DRAIN_SECONDS = 4

export function register(program: Command): void {
  program
    .command('collect')
    .description("take events from Segment's and RudderStack's libraries over HTTP, and stream them into a table")
    .addOption(tableOption(`the table (default: ${DEFAULT_TABLE})`))
    .option('--write-key <source=key>', `a source and its key; repeat it (default: ${WRITE_KEYS_VARIABLE})`, parseList)
    .option('--allow-origin <origin>', "the origin of a page that may send events, or '*'; repeat it", parseList)
    .addOption(
      new Option('--trust-proxy [count]', 'believe the X-Forwarded headers of this many proxies, or of all').argParser(
        parseCount,
      ),
    )
    .option('--host <address>', 'the address to listen on; 0.0.0.0 opens it to the network', '127.0.0.1')
    .option('--port <number>', 'the port; 0 takes any free one', parsePort, 8080)
    .option('--spool <dir>', 'where events wait for Snowflake; use a disk that outlives the process', DEFAULT_SPOOL)
    .option('--spool-mib <size>', 'how much the spool may hold, compressed', parseCount, 1024)
    .addOption(
      secondsOption('--drain-timeout', 'how long a shutdown waits for requests, and then for Snowflake', DRAIN_SECONDS),
    )
    .addOption(profileOption())
    .addHelpText(
      'after',
      examples(
        'snowfeed collect --write-key web=KEY --allow-origin http://localhost:3000',
        `${WRITE_KEYS_VARIABLE}=web=KEY,api=KEY snowfeed collect --host 0.0.0.0 --trust-proxy 1 --spool /data/spool`,
      ),
    )
    .action(collect)
}

function serviceFor(connection: Connection, flags: CollectFlags, writeKeys: Record<string, string>, table: string) {
  const channel = new WatchedChannel(connection, connection.table(segmentTable(table)))
  try {
    const { allowOrigin: allowedOrigins, trustProxy } = flags
    const collector = createCollector({ channel, writeKeys, allowedOrigins, trustProxy })
    return new Service(collector, connection, new BrowserLibrary(), () => channel.isReady)
  } catch (error) {
    throw error instanceof StreamingIngestError ? new UsageError(error.message) : error
  }
}

async function listen(server: Server, { host, port }: CollectFlags): Promise<string> {
  await once(server.listen({ host, port, backlog: BACKLOG }), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'EADDRINUSE' ? new Error(`Port ${port} is in use. Choose another with --port.`) : error
  })
  // Running out of descriptors fails one connection, and must not end the service.
  server.on('error', (error) => printNote(`warning: ${error.message}`))
  const { address, family, port: bound } = server.address() as AddressInfo
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${bound}`
}

async function collect(flags: CollectFlags): Promise<void> {
  const writeKeys = readWriteKeys(flags)
  const table = flags.table ? formatTableName(flags.table) : DEFAULT_TABLE
  const timeoutMs = flags.drainTimeout * 1000
  const stopped = once(stopRequest(), 'abort')
  const connection = connect({
    clientName: 'collect',
    profilePath: profileSource(flags.profile).profilePath,
    spool: { dir: flags.spool, maxBytes: flags.spoolMib * 2 ** 20 },
  })
  try {
    const service = serviceFor(connection, flags, writeKeys, table)
    print(`Collecting at ${await listen(service.server, flags)} into ${table}.`)
    if (!service.library.isInstalled) print(`To serve Segment's browser library to a snippet, install ${LIBRARY} here.`)
    connection.ready().catch((error) => {
      if (!connection.isClosed) printNote(`warning: Events will wait in the spool. ${describeError(error)}`)
    })
    await stopped
    print('Stopping once the requests under way are answered.')
    await service.drain(timeoutMs)
  } catch (error) {
    await connection.close({ waitForFlush: false }).catch(() => {})
    throw error
  }
  await connection.close({ timeoutMs }).catch((error) => {
    if (!(error instanceof StreamingIngestError && error.outcome === 'spooled')) throw error
    print(`Some events stay in ${flags.spool}. The next start sends them, and so does snowfeed spool drain.`)
  })
}
