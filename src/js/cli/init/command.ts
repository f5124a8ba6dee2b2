import { join } from 'node:path'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { clickHouseTable } from '../../sql/clickhouse'
import { FILE_FORMATS, type FileFormat } from '../../sql/files'
import { kitFiles } from '../../sql/kit'
import { defaultTableName, defectOfName, kitNames, type TableName } from '../../sql/names'
import { qualifiedName } from '../../sql/quote'
import {
  type CommonFlags,
  DEFAULT_PROFILE,
  EMULATOR_PROFILE,
  examples,
  print,
  printNote,
  storedName,
  tableOption,
  UsageError,
} from '../common'
import { producer, rowType } from './producer'
import { keyPairAt, PRIVATE_KEY_FILE, PUBLIC_KEY_FILE, parseAccount, parseUrl, profileFor } from './profile'
import { inferFromSample } from './sample'
import type { Field, Source } from './source'
import { TEMPLATES } from './templates'
import { type ProjectFile, writeProject } from './write'

const ADMIN_PROFILE = 'admin.json'
const CLICKHOUSE_FILE = join('clickhouse', '01-table.sql')
const IGNORED_BY_GIT = [PRIVATE_KEY_FILE, PUBLIC_KEY_FILE, DEFAULT_PROFILE, ADMIN_PROFILE, EMULATOR_PROFILE]
/** A ClickHouse DateTime ends in 2106, and a later expiry wraps around into the past. */
const MAX_TTL_DAYS = 10_000

interface InitFlags {
  template?: keyof typeof TEMPLATES
  sample?: string
  key?: string
  table?: CommonFlags['table']
  dir: string
  account?: string
  url?: string
  force?: boolean
  files?: FileFormat
  clickhouse?: boolean
  ttlDays?: number
}

function parseDays(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_TTL_DAYS) return Number(text)
  throw new InvalidArgumentError(`Give a whole number of days, from 1 to ${MAX_TTL_DAYS}.`)
}

async function sourceOf({ template, sample, key }: InitFlags): Promise<Source> {
  if (template) return TEMPLATES[template]
  if (sample !== undefined) return inferFromSample(sample, key)
  throw new UsageError('Choose the table with --template sensors, --template clickstream or --sample FILE.')
}

function storedTableName({ dbName, schemaName, tableName }: CommonFlags['table']): TableName {
  const table: TableName = [storedName(dbName), storedName(schemaName), storedName(tableName)]
  const defect = table.map(defectOfName).find(Boolean)
  if (defect) throw new UsageError(`A part of --table ${defect}. Choose another name.`)
  if (table[0] === 'SNOWFLAKE' || table[1] === 'INFORMATION_SCHEMA') {
    throw new UsageError('--table is in a database or schema that Snowflake keeps read-only. Choose another.')
  }
  return table
}

function clickHouseFile(name: string, fields: Field[], ttlDays: number | undefined): ProjectFile {
  const columns = fields.map((field) => ({ name: field.name, type: field.columnType }))
  return { path: CLICKHOUSE_FILE, text: clickHouseTable({ name, columns, ttlDays }) }
}

function printNextSteps({ dir, files, clickhouse }: InitFlags, table: TableName, hasPlaceholder: boolean): void {
  const { stage, filePipe } = kitNames(table)
  const fileStep = `For createFileChannel: format ${files}, pipe ${filePipe.name.at(-1)}, stage ${qualifiedName(stage.name)}.`
  const steps = [
    ...(hasPlaceholder ? [`Fill in <ORGANIZATION>-<ACCOUNT> in ${DEFAULT_PROFILE}.`] : []),
    `Read sql/, and write ${ADMIN_PROFILE}: a profile like ${DEFAULT_PROFILE}, for a user with the ACCOUNTADMIN role.`,
    `npx snowfeed deploy --profile ${ADMIN_PROFILE}`,
    `npx snowfeed validate --profile ${ADMIN_PROFILE}`,
    'node producer.mjs',
    ...(files ? [fileStep] : []),
    ...(clickhouse ? [`For createClickHouseChannel: clickhouse-client --queries-file ${CLICKHOUSE_FILE}`] : []),
  ]
  print(
    `\nNext${dir === '.' ? '' : `, in ${dir}`}:\n${steps.map((step, index) => `  ${index + 1}. ${step}`).join('\n')}`,
  )
  print('\nOnce deployed, the kit uses warehouse credits, even when idle: see sql/06-alert.sql.')
  print('To try all this without an account, run `npx snowfeed emulator`.')
}

async function init(flags: InitFlags): Promise<void> {
  const { dir, force, clickhouse, ttlDays } = flags
  if (ttlDays && !clickhouse) throw new UsageError('--ttl-days is for the ClickHouse table. Add --clickhouse.')
  const givenTable = flags.table && storedTableName(flags.table)
  const { tableName, design, fields, notes } = await sourceOf(flags)
  const table = givenTable ?? defaultTableName(tableName)
  const { newPrivatePem, publicPem, publicBase64 } = keyPairAt(join(dir, PRIVATE_KEY_FILE))
  const profile = profileFor(kitNames(table), flags)
  const kit = kitFiles({ table, design, publicKey: publicBase64, fileFormat: flags.files })

  const files: ProjectFile[] = [
    ...(newPrivatePem ? [{ path: PRIVATE_KEY_FILE, text: newPrivatePem, isPrivate: true }] : []),
    { path: PUBLIC_KEY_FILE, text: publicPem, isPrivate: true },
    { path: DEFAULT_PROFILE, text: profile.text, isPrivate: true },
    ...Object.entries(kit).map(([name, text]) => ({ path: join('sql', name), text })),
    ...(clickhouse ? [clickHouseFile(table[2], fields, ttlDays)] : []),
    { path: 'row.d.ts', text: rowType(fields) },
    { path: 'producer.mjs', text: producer(table, fields, design.key !== null) },
  ]
  writeProject(dir, files, { ignored: IGNORED_BY_GIT, force })

  print(`Wrote the kit for ${qualifiedName(table)}:`)
  for (const { path, text } of files) if (text !== null) print(`  ${join(dir, path)}`)
  if (!newPrivatePem) printNote(`note: ${PRIVATE_KEY_FILE} was kept. Delete it first to get a new key.`)
  for (const note of notes) printNote(`note: ${note}`)
  printNextSteps(flags, table, profile.hasPlaceholder)
}

export function register(program: Command): void {
  program
    .command('init')
    .description('write a key pair, a profile, the SQL kit and a typed producer')
    .addOption(
      new Option('--template <name>', 'a ready-made table, with summaries')
        .choices(Object.keys(TEMPLATES))
        .conflicts(['sample', 'key']),
    )
    .option('--sample <file>', 'infer the table from NDJSON or a JSON array; - is standard input')
    .option('--key <column>', "the sample's event id, to deduplicate by")
    .addOption(tableOption('the table to create (default: one in SNOWFEED.STREAMING)'))
    .option('--account <identifier>', 'ORGANIZATION-ACCOUNT, for the profile', parseAccount)
    .option('--url <url>', 'the account URL, for the profile', parseUrl)
    .addOption(
      new Option('--files [format]', 'add a stage, a file format and a pipe for batch files')
        .choices(Object.keys(FILE_FORMATS))
        .preset('ndjson'),
    )
    .option('--clickhouse', 'also write the matching ClickHouse table')
    .option('--ttl-days <days>', 'how long ClickHouse keeps a row (default: for ever)', parseDays)
    .option('--dir <folder>', 'where to write', '.')
    .option('--force', 'replace files that exist, except the private key')
    .addHelpText(
      'after',
      examples(
        'snowfeed init --template sensors --account myorg-myaccount',
        'snowfeed init --sample orders.ndjson --key order_id --table SHOP.STREAMING.ORDERS',
        'snowfeed init --template clickstream --files csv --clickhouse --ttl-days 90',
      ),
    )
    .action(init)
}
