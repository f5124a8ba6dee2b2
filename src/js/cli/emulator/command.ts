import { once } from 'node:events'
import type { Command } from 'commander'
import {
  count,
  EMULATOR_PROFILE,
  examples,
  formatTableName,
  parsePort,
  print,
  printNote,
  type TableName,
  tableOption,
} from '../common'
import { forShell } from '../output'
import { stopRequest } from '../signals'
import { watchArrivals } from './arrivals'
import { checkReplaceable, writeProfile } from './profile'

interface Flags {
  profile: string
  table?: TableName
  port?: number
  force?: boolean
  quiet?: boolean
}

export function register(program: Command): void {
  program
    .command('emulator')
    .description('run a local stand-in for Snowflake, and write a profile for it')
    // Not the usual default, which names the profile of a real account.
    .option('--profile <file>', 'the profile to write', EMULATOR_PROFILE)
    .addOption(tableOption('the table to name in the commands that it suggests'))
    .option('--port <number>', 'the port on 127.0.0.1 (default: any free one)', parsePort)
    .option('--force', 'overwrite a file that the emulator did not write')
    .option('--quiet', 'do not show rows as they arrive')
    .addHelpText('after', examples('snowfeed emulator', 'snowfeed emulator --port 8085 --profile test-profile.json'))
    .action(emulate)
}

async function emulate(flags: Flags): Promise<void> {
  if (!flags.force) checkReplaceable(flags.profile)
  const stopped = once(stopRequest(), 'abort')
  // Only this subcommand pays for loading the emulator.
  const { startEmulator } = require('../../emulator') as typeof import('../../emulator')
  const emulator = await startEmulator({ port: flags.port, commitDelayMs: 0 }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'EADDRINUSE'
      ? new Error(`Port ${flags.port} is in use. Choose another, or omit --port.`)
      : error
  })
  try {
    writeProfile(flags.profile, emulator.properties)
    const stopWatching = watchArrivals(emulator, flags.quiet ? undefined : print)
    printNote(welcome(emulator.url, flags))
    await stopped
    printNote(`Stopped after ${count(stopWatching(), 'row')}.`)
  } finally {
    await emulator.close()
  }
}

function welcome(url: string, { profile, table }: Flags): string {
  const target = `--table ${forShell(table ? formatTableName(table) : 'DB.PUBLIC.EVENTS')}`
  const setProfile =
    process.platform === 'win32'
      ? `$env:SNOWFLAKE_PROFILE = '${profile.replaceAll("'", "''")}'`
      : `export SNOWFLAKE_PROFILE=${forShell(profile)}`
  return `The emulator is at ${url}, and its profile is ${profile}.
Any table exists on first use, and rows stay in memory. Ctrl-C stops it.

In another terminal, in this folder:
  ${setProfile}
  npx snowfeed doctor ${target}
  echo '{"ID": 1}' | npx snowfeed send ${target}
`
}
