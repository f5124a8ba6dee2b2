import type { Command } from 'commander'
import type { ChannelStatus } from '../snowflake/status'
import {
  type CommonFlags,
  EXIT,
  examples,
  formatTableName,
  jsonOption,
  print,
  printError,
  printJson,
  profileOption,
  tableOption,
} from './common'
import { oneLine } from './output'
import { givingUpAfter, isHealthy, openTable, printLog, secondsOption } from './table-client'

interface Flags extends CommonFlags {
  channel?: string[]
  lastError?: boolean
  timeout: number
}

export function register(program: Command): void {
  program
    .command('status')
    .description("show the status of a table's channels")
    .addOption(tableOption().makeOptionMandatory())
    .option('--channel <names...>', 'Named channels to show instead of the Elastic channel')
    .option('--last-error', "add Snowflake's last error message, which may quote a row")
    .addOption(secondsOption('--timeout', 'how long to wait for each answer', 30))
    .addOption(profileOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'snowfeed status --table DB.PUBLIC.EVENTS',
        'snowfeed status --table DB.PUBLIC.ORDERS --channel EU US --json',
      ),
    )
    .action(status)
}

async function status(flags: Flags): Promise<void> {
  printLog()
  const table = formatTableName(flags.table)
  const found = await fetchStatuses(flags)
  const missing = flags.channel?.filter((name) => !Object.hasOwn(found, name)) ?? []
  const channels = Object.values(found).map((channel) =>
    flags.lastError ? channel : { ...channel, lastErrorMessage: undefined },
  )

  if (flags.json) printJson({ table, channels, missing })
  else if (channels.length > 0) print(channels.map((channel) => describe(table, channel)).join('\n\n'))
  for (const name of missing) printError(new Error(`${table} has no channel ${name}. Check the name.`))
  const isUnhealthy = channels.some(({ statusCode }) => !isHealthy(statusCode))
  if (missing.length > 0 || isUnhealthy) process.exitCode = EXIT.failed
}

async function fetchStatuses(flags: Flags): Promise<Record<string, ChannelStatus>> {
  const client = await openTable(flags, givingUpAfter(flags.timeout))
  try {
    if (flags.channel) return await client.getChannelStatuses(flags.channel)
    return { ELASTIC: await (await client.getElasticChannel()).getChannelStatus() }
  } finally {
    await client.close()
  }
}

function describe(table: string, status: Partial<ChannelStatus>): string {
  const isMessageHidden = status.lastErrorMessage === undefined && Boolean(status.rowsErrorCount)
  const facts = {
    Status: status.statusCode,
    'Rows parsed': status.rowsParsedCount,
    'Rows inserted': status.rowsInsertedCount,
    'Rows rejected': status.rowsErrorCount,
    'Committed offset': status.latestCommittedOffsetToken,
    'Latency (ms)': status.serverAvgProcessingLatencyMs,
    Created: status.createdOn?.toISOString(),
    'Last error at': status.lastErrorTimestamp?.toISOString(),
    'Last error': isMessageHidden ? 'add --last-error to see it; it may quote a row' : status.lastErrorMessage,
  }
  const lines = Object.entries(facts).flatMap(([label, value]) =>
    value == null ? [] : `  ${label.padEnd(18)}${oneLine(value.toLocaleString('en-US'))}`,
  )
  return [`Channel ${status.channelName} of ${table}`, ...lines].join('\n')
}
