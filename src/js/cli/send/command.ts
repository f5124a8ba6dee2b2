import { setFlagsFromString } from 'node:v8'
import type { Command } from 'commander'
import type { StreamingIngestClient } from '../../core'
import {
  count,
  EXIT,
  examples,
  formatTableName,
  jsonOption,
  parseTableName,
  print,
  printJson,
  profileOption,
  profileSource,
  type TableName,
  tableOption,
  UsageError,
} from '../common'
import { type ReadFlags, withReadOptions } from '../rows/flags'
import { Input, STANDARD_INPUT } from '../rows/input'
import { declaredKinds } from '../rows/kinds'
import { stopRequest } from '../signals'
import { openTable, printLog, secondsOption } from '../table-client'
import { AtLeastOnce } from './at-least-once'
import { Contents } from './contents'
import { checkerOf, findDefinition } from './declared'
import type { Destination } from './destination'
import { DryRun } from './dry-run'
import { ExactlyOnce } from './exactly-once'
import { Progress } from './progress'
import { countsOf, type Rejections } from './rejections'
import { Rejects } from './rejects'
import { Report, type SendCounts } from './report'
import { Sender, type SenderOptions } from './sender'

interface Flags extends ReadFlags {
  table?: TableName
  tables?: string
  exactlyOnce?: boolean
  dryRun?: boolean
  rejects?: string
  timeout: number
  wait: number
  profile?: string
  json?: boolean
}

/** This is enough for the largest row, and a few requests in flight. */
const BUFFER_BYTES = 32 * 2 ** 20
/** A Named channel holds its rows, compressed, for the seconds that their commit takes. */
const EXACTLY_ONCE_BUFFER_BYTES = 96 * 2 ** 20

export function register(program: Command): void {
  const command = program
    .command('send')
    .description('stream NDJSON, JSON, CSV, TSV or Parquet files into a table')
    .argument('[files...]', 'the files to send; with none, or for -, standard input')
    .addOption(tableOption('the table (default: the only one in --tables)'))
    .option('--exactly-once', 'load each row once, however often this is interrupted and run again')
    .option('--tables <file>', 'check each row against its table in this module of defineTable definitions')
    .option('--dry-run', 'read and check the files, and send nothing')
    .option('--rejects <file>', 'keep the refused rows in this file')
  withReadOptions(command)
    .addOption(secondsOption('--timeout', 'how long to retry rows through an outage', 900))
    .addOption(secondsOption('--wait', "how long to wait at the end for Snowflake's count of rejected rows", 15, 0))
    .addOption(profileOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'snowfeed send --table DB.PUBLIC.EVENTS events.ndjson more.json.gz',
        'snowfeed send --table DB.PUBLIC.ORDERS --exactly-once orders.csv.gz archive/*.parquet',
        'snowfeed send --tables tables.mjs --dry-run --rejects refused.txt orders.csv',
        `echo '{"ID": 1}' | snowfeed send --table DB.PUBLIC.EVENTS`,
      ),
    )
    .action(send)
}

function inputsOf(files: string[], { exactlyOnce }: Flags, signal: AbortSignal): Input[] {
  if (files.length === 0 && process.stdin.isTTY)
    throw new UsageError('Name a file, or pipe rows in. To type them, name - as the file.')
  if (files.filter((path) => path === STANDARD_INPUT).length > 1)
    throw new UsageError('Standard input (-) can be read only once.')
  const inputs = (files.length > 0 ? files : [STANDARD_INPUT]).map((path) => new Input(path, signal))
  const pipe = exactlyOnce && inputs.find(({ isPipe }) => isPipe)
  if (pipe) throw new UsageError(`--exactly-once needs files that can be read again. Save ${pipe.name} to one first.`)
  return inputs
}

function tableOf(flags: Flags, declaredName: string | undefined): TableName | undefined {
  try {
    return flags.table ?? parseTableName(declaredName ?? '')
  } catch {
    if (flags.dryRun) return undefined
    throw new UsageError("The option '--table <DB.SCHEMA.TABLE>' is required, unless --tables gives the whole name.")
  }
}

async function destinationOf(
  client: StreamingIngestClient | undefined,
  table: TableName | undefined,
  flags: Flags,
  options: SenderOptions,
): Promise<Destination> {
  const contents = flags.exactlyOnce ? new Contents(options.report.progress) : undefined
  if (!client || !table) return new DryRun(contents)
  if (contents) return new ExactlyOnce(client, { ...options, table, contents })
  const channel = await client.getElasticChannel()
  // This also finds a missing table before any input is used up.
  return new AtLeastOnce(channel, await countsOf(channel), { ...options, table: formatTableName(table) })
}

async function send(files: string[], flags: Flags): Promise<void> {
  // V8 enlarges its young generation as a run goes on, and used blocks then wait longer to be freed.
  setFlagsFromString('--semi-space-growth-factor=1')
  const reading = new AbortController()
  const definition = flags.tables === undefined ? undefined : await findDefinition(flags.tables, flags.table)
  const table = tableOf(flags, definition?.name)
  const inputs = inputsOf(files, flags, reading.signal)
  const progress = new Progress(inputs.reduce((sum, { size }) => sum + size, 0))
  const report = new Report(progress)
  printLog(progress.note)

  const tuning = {
    maxBufferedBytes: flags.exactlyOnce ? EXACTLY_ONCE_BUFFER_BYTES : BUFFER_BYTES,
    retryTimeoutMs: Math.ceil(flags.timeout * 1000),
  }
  const client = table && !flags.dryRun ? await openTable({ ...flags, table }, tuning) : undefined
  let rejects: Rejects | undefined
  try {
    const inUse = [...inputs.map(({ path }) => path), flags.tables, profileSource(flags.profile).profilePath]
    rejects =
      flags.rejects === undefined
        ? undefined
        : new Rejects(
            flags.rejects,
            inUse.flatMap((path) => path ?? []),
            reading,
          )
    const read = { ...flags, declaredKind: declaredKinds(definition?.columns), keepsRefused: rejects !== undefined }
    const options = { read, report, reading, rejects, check: definition && checkerOf(definition) }
    const destination = await destinationOf(client, table, flags, options)

    const stop = stopRequest()
    stop.addEventListener('abort', () => {
      progress.note('Stopping once the rows read so far are sent. Press Ctrl-C again to quit now.')
      reading.abort()
    })
    progress.start()
    await new Sender(destination, options).send(inputs).finally(() => progress.end())
    if (rejects?.failure) report.addProblem(rejects.path, null, rejects.failure)
    const rejections = await destination.countRejections(stop.aborted ? 0 : flags.wait)

    const { counts } = report
    const { lines, fields } = destination.describe()
    const ok = counts.problemCount === 0 && !rejections.rejectedRows
    if (flags.json) printJson({ ok, table: table ? formatTableName(table) : null, ...counts, ...rejections, ...fields })
    else print([...lines, ...summarise(counts, rejections, flags)].join('\n'))
    if (!ok) process.exitCode = EXIT.failed
  } finally {
    const note = await rejects?.close()
    if (note) progress.note(`note: ${note}`)
    await client?.close()
  }
}

function summarise(counts: SendCounts, { rejectedRows, isCountFinal }: Rejections, flags: Flags): string[] {
  const { failedRows, problemCount } = counts
  const whose = flags.exactlyOnce
    ? 'of these files. Run snowfeed errors.'
    : 'meanwhile, from this or another producer. Run snowfeed errors, or snowfeed status --last-error.'
  return [
    failedRows > 0 && `${count(failedRows, 'row')} failed.`,
    problemCount > 0 && `${count(problemCount, 'problem')} reported.`,
    rejectedRows && `Snowflake rejected ${count(rejectedRows, 'row')} ${whose}`,
    !isCountFinal &&
      'Snowflake has not counted all the rows yet, and may still reject some. Check with snowfeed status.',
  ].filter((line) => typeof line === 'string')
}
