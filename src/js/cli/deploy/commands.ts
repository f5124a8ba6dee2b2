import type { Command } from 'commander'
import { examples, jsonOption, profileOption } from '../common'
import { deploy } from './deploy'
import { teardown } from './teardown'
import { validate } from './validate'

function kitCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .addOption(profileOption("an administrator's connection profile"))
    .option('--kit <folder>', 'the SQL kit that init wrote', 'sql')
}

const WHAT_STAYS = `
It keeps what was there before the kit, a database or schema that holds other
objects, and a role, user or warehouse that has other grants.`

export function register(program: Command): void {
  kitCommand(program, 'deploy', 'run the SQL kit in Snowflake; safe to run again')
    .option('--dry-run', 'check and print the statements; needs no profile')
    .addHelpText('after', examples('snowfeed deploy --dry-run', 'snowfeed deploy --profile admin.json'))
    .action(deploy)

  kitCommand(program, 'validate', "check the kit's objects and grants, and send a probe row")
    .option(
      '--producer-profile <file>',
      'the profile that sends the probe row (default: profile.json beside the kit, or --profile if an emulator wrote it)',
    )
    .addOption(jsonOption())
    .addHelpText('after', examples('snowfeed validate --profile admin.json'))
    .action(validate)

  kitCommand(program, 'teardown', "list the kit's objects, ask, and drop them with their rows")
    .option('--yes', 'drop without asking')
    .addHelpText('after', WHAT_STAYS)
    .addHelpText('after', examples('snowfeed teardown --profile admin.json'))
    .action(teardown)
}
