import { join } from 'node:path'
import { type Command, Option } from 'commander'
import { FILE_FORMATS } from '../../sql/files'
import { tableNames } from '../../sql/names'
import { qualifiedName } from '../../sql/quote'
import { TEMPLATES } from '../../sql/templates'
import {
  count,
  DEFAULT_PROFILE,
  DEFAULT_SPOOL,
  EMULATOR_PROFILE,
  examples,
  print,
  printNote,
  tableOption,
  UsageError,
} from '../common'
import { forShell, oneLine } from '../output'
import { readOptions, withReadOptions } from '../rows/flags'
import { type InitFlags, parseColumnType, parseDays, parseEmails, parseKitName, parseSchema } from './flags'
import { PRIVATE_KEY_FILE, PUBLIC_KEY_FILE } from './key'
import { hasPlaceholder, parseAccount, parseUrl } from './profile'
import { type Project, planProject } from './project'
import { writeProject } from './write'

const ADMIN_PROFILE = 'admin.json'
const IGNORED_BY_GIT = [PRIVATE_KEY_FILE, PUBLIC_KEY_FILE, DEFAULT_PROFILE, ADMIN_PROFILE, EMULATOR_PROFILE]

const isForCollector = ({ template }: { template?: string }) => template === 'segment'

function printNextSteps(dir: string, { manifest: { options, tables }, files }: Project): void {
  const textOf = (wanted: string) => files.find(({ path }) => path === wanted)?.text
  const fileSteps = tables.map((table) => {
    const { stage, filePipe } = tableNames(table)
    return `For createFileChannel: format ${options.files}, pipe ${filePipe.name.at(-1)}, stage ${qualifiedName(stage.name)}.`
  })
  const collectSteps = tables
    .filter(isForCollector)
    .map(({ name }) => `npx snowfeed collect --table ${forShell(qualifiedName(name))} --write-key web=KEY`)
  const steps = [
    ...(hasPlaceholder(textOf(DEFAULT_PROFILE) ?? '')
      ? [`Fill in <ORGANIZATION>-<ACCOUNT> in ${DEFAULT_PROFILE}.`]
      : []),
    `Read sql/, and write ${ADMIN_PROFILE}: a profile like ${DEFAULT_PROFILE}, for a user with the ACCOUNTADMIN role.`,
    `npx snowfeed deploy --profile ${ADMIN_PROFILE}`,
    `npx snowfeed validate --profile ${ADMIN_PROFILE}`,
    textOf('producer.mjs') ? 'node producer.mjs' : `In your service: connect({ profilePath: '${DEFAULT_PROFILE}' })`,
    ...collectSteps,
    ...(options.files ? fileSteps : []),
    ...(options.clickhouse
      ? ['For createClickHouseChannel: run each file in clickhouse/ with clickhouse-client --queries-file.']
      : []),
  ]
  print(
    `\nNext${dir === '.' ? '' : `, in ${dir}`}:\n${steps.map((step, index) => `  ${index + 1}. ${step}`).join('\n')}`,
  )
  const whom = options.notify?.length ? '' : ' It tells nobody until you add --notify EMAIL.'
  print(`\nOnce deployed, the kit's alert uses some credits, even when no rows arrive.${whom}`)
  print('To try all this without an account, run `npx snowfeed emulator`.')
}

function checkSampleFlags(flags: InitFlags): void {
  const options = [new Option('--time'), new Option('--type'), ...readOptions()]
  const stray = options.find((option) => option.attributeName() in flags)
  if (stray && flags.sample === undefined) throw new UsageError(`${stray.long} goes with --sample.`)
}

async function init(flags: InitFlags): Promise<void> {
  checkSampleFlags(flags)
  const { dir, force } = flags
  const project = await planProject(flags)
  const { name, tables } = project.manifest
  const ignored = [
    ...new Set([...IGNORED_BY_GIT, ...project.files.flatMap(({ path, isPrivate }) => (isPrivate ? path : []))]),
    ...(tables.some(isForCollector) ? [DEFAULT_SPOOL] : []),
  ]
  const outcomes = [...writeProject(dir, project.files, { written: project.written, ignored, force })]

  const changed = outcomes.filter(([, outcome]) => outcome === 'written' || outcome === 'removed')
  const [only] = tables
  const served = only && tables.length === 1 ? qualifiedName(only.name) : count(tables.length, 'table')
  print(changed.length > 0 ? `Wrote the kit ${name} for ${served}:` : `The kit ${name} for ${served} is up to date.`)
  for (const [{ path }, outcome] of changed) print(`  ${join(dir, path)}${outcome === 'removed' ? ' (removed)' : ''}`)
  for (const [{ path }, outcome] of outcomes)
    if (outcome === 'kept') printNote(`note: ${join(dir, path)} keeps your edits.`)
  for (const note of project.notes) printNote(`note: ${oneLine(note)}`)
  printNextSteps(dir, project)
}

export function register(program: Command): void {
  const command = program
    .command('init')
    .description(
      'write the kit (the SQL that sets up Snowflake for your tables), a key pair and a profile; run it again to update them',
    )
    .addOption(
      new Option(
        '--tables <file>',
        'a JavaScript or TypeScript module that exports definitions from defineTable',
      ).conflicts(['template', 'sample', 'key', 'table']),
    )
    .addOption(
      new Option('--template <name>', 'start from a ready-made table, with queries that summarise it')
        .choices(Object.keys(TEMPLATES))
        .conflicts(['sample', 'key']),
    )
    .option('--sample <file>', 'start from a table inferred from a JSON, CSV or Parquet file; - is standard input')
    .option('--key <column>', "the sample's event id, to deduplicate by")
    .option('--time <column>', "the sample's event time (default: its first timestamp, or else its first date)")
    .option('--type <COLUMN=TYPE>', "a column's type, in place of the inferred one; may be repeated", parseColumnType)
    .addOption(tableOption("the template's or sample's table (default: one in SNOWFEED.STREAMING)"))
    .option('--schema <DB.SCHEMA>', 'where a table with a short name goes (default: SNOWFEED.STREAMING)', parseSchema)
    .option(
      '--name <name>',
      "the prefix for the kit's user, roles and warehouse (default: from the first table)",
      parseKitName,
    )
    .addOption(
      new Option(
        '--same-kit',
        'confirm that tables were renamed or replaced, and that this folder is not a copy',
      ).conflicts(['template', 'sample']),
    )
    .option(
      '--notify <email>',
      'who gets an email when a table stops getting rows or rejects some; may be repeated',
      parseEmails,
    )
    .option('--account <identifier>', 'ORGANIZATION-ACCOUNT, for the profile', parseAccount)
    .option('--url <url>', 'the account URL, for the profile', parseUrl)
    .addOption(
      new Option('--files [format]', 'add a stage, a file format and a pipe for batch files')
        .choices(Object.keys(FILE_FORMATS))
        .preset('ndjson'),
    )
    .option('--clickhouse', 'also write the matching ClickHouse tables')
    .option('--ttl-days <days>', 'how long ClickHouse keeps a row (default: for ever)', parseDays)
    .option('--dir <folder>', 'where to write', '.')
    .option('--force', 'replace edited files, or another kit; never the private key')
  withReadOptions(command)
    .addHelpText(
      'after',
      examples(
        'snowfeed init --tables src/tables.ts --account myorg-myaccount --notify ops@example.com',
        'snowfeed init --template sensors --account myorg-myaccount',
        'snowfeed init --sample orders.ndjson --key order_id --table SHOP.STREAMING.ORDERS',
        'snowfeed init --sample orders.csv --key order_id --time placed --type zip=STRING',
        'snowfeed init --template clickstream --files csv --clickhouse --ttl-days 90',
      ),
    )
    .action(init)
}
