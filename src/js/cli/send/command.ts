import type { Command } from 'commander'
import {
  type CommonFlags,
  count,
  EXIT,
  examples,
  formatTableName,
  jsonOption,
  print,
  printJson,
  profileOption,
  tableOption,
  UsageError,
} from '../common'
import { STANDARD_INPUT } from '../rows'
import { stopRequest } from '../signals'
import { openTable, printLog, secondsOption } from '../table-client'
import { Progress } from './progress'
import { countsOf, type Rejections, rejectionsSince } from './rejections'
import { type SendCounts, Sender } from './sender'

interface Flags extends CommonFlags {
  timeout: number
  wait: number
}

/** Enough for the largest row, and a few requests in flight. */
const BUFFER_BYTES = 32 * 2 ** 20

export function register(program: Command): void {
  program
    .command('send')
    .description('stream NDJSON or a JSON array, plain or gzipped, into a table')
    .argument('[files...]', 'the files to send; with none, or for -, standard input')
    .addOption(tableOption().makeOptionMandatory())
    .addOption(secondsOption('--timeout', 'how long to retry rows through an outage', 900))
    .addOption(secondsOption('--wait', "how long to wait at the end for Snowflake's count of rejected rows", 15, 0))
    .addOption(profileOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'snowfeed send --table DB.PUBLIC.EVENTS events.ndjson more.json.gz',
        `echo '{"ID": 1}' | snowfeed send --table DB.PUBLIC.EVENTS`,
      ),
    )
    .action(send)
}

async function send(files: string[], flags: Flags): Promise<void> {
  if (files.length === 0 && process.stdin.isTTY)
    throw new UsageError('Name a file, or pipe rows in. To type them, name - as the file.')
  if (files.filter((path) => path === STANDARD_INPUT).length > 1)
    throw new UsageError('Standard input (-) can be read only once.')
  const paths = files.length > 0 ? files : [STANDARD_INPUT]
  const progress = new Progress(paths)
  printLog(progress.note)

  const client = await openTable(flags, {
    maxBufferedBytes: BUFFER_BYTES,
    retryTimeoutMs: Math.ceil(flags.timeout * 1000),
  })
  try {
    const channel = await client.getElasticChannel()
    // This also finds a missing table before any input is used up.
    const before = await countsOf(channel)
    const stop = stopRequest()
    stop.addEventListener('abort', () =>
      progress.note('Stopping once the rows read so far are sent. Press Ctrl-C again to quit now.'),
    )
    const counts = await new Sender(channel, progress, stop).send(paths).finally(() => progress.end())
    const rejections = await rejectionsSince(before, channel, counts.sentRows, stop.aborted ? 0 : flags.wait)

    const ok = counts.problemCount === 0 && !rejections.rejectedRows
    const table = formatTableName(flags.table)
    if (flags.json) printJson({ ok, table, ...counts, ...rejections })
    else print(summarise(table, counts, rejections))
    if (!ok) process.exitCode = EXIT.failed
  } finally {
    await client.close()
  }
}

function summarise(table: string, counts: SendCounts, { rejectedRows, isCountFinal }: Rejections): string {
  const { sentRows, failedRows, problemCount } = counts
  return [
    `Sent ${count(sentRows, 'row')} to ${table}.`,
    failedRows > 0 && `${count(failedRows, 'row')} failed.`,
    problemCount > 0 && `${count(problemCount, 'problem')} reported.`,
    rejectedRows &&
      `Snowflake rejected ${count(rejectedRows, 'row')} meanwhile, from this or another producer. Run snowfeed errors, or snowfeed status --last-error.`,
    !isCountFinal &&
      'Snowflake has not counted all the rows yet, and may still reject some. Check with snowfeed status.',
  ]
    .filter(Boolean)
    .join('\n')
}
