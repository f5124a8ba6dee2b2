import type { Command } from 'commander'
import { examples, jsonOption, profileOption, tableOption } from '../common'
import { secondsOption } from '../table-client'
import { checkDirectory } from './directory'
import { drain } from './drain'
import { exportRows } from './export'
import { status } from './status'

export function register(program: Command): void {
  const spool = program
    .command('spool')
    .description('show, export or send the rows that wait on disk in a spool directory')
    .addHelpText('after', examples('snowfeed spool status /var/lib/app/spool'))
  const command = (name: string, description: string) =>
    spool
      .command(name)
      .description(description)
      .argument('<dir>', 'the spool directory')
      .hook('preAction', ({ args: [dir = ''] }) => checkDirectory(dir))

  command('status', 'show what waits in the spool; safe beside running producers')
    .addOption(jsonOption())
    .addHelpText('after', examples('snowfeed spool status /var/lib/app/spool --json'))
    .action(status)

  command('export', 'print the waiting rows as NDJSON; it deletes nothing')
    .addOption(tableOption('the table whose rows to print, if there are several'))
    .addHelpText('after', examples('snowfeed spool export /var/lib/app/spool --table DB.PUBLIC.EVENTS > events.ndjson'))
    .action(exportRows)

  command('drain', 'send the rows that no running producer holds, and exit')
    .option('--from-host <host>', "also send rows that were spooled for the account's former host")
    .addOption(secondsOption('--timeout', 'how long to keep trying', 900))
    .addOption(profileOption())
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'snowfeed spool drain /var/lib/app/spool',
        'snowfeed spool drain /var/lib/app/spool --from-host myorg-myaccount.snowflakecomputing.com',
      ),
    )
    .action(drain)
}
