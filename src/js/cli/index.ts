import { Command, CommanderError } from 'commander'
import { version } from '../../../package.json'
import { keepLogOnStderr } from '../core'
import { register as registerCollect } from './collect/command'
import { EXIT, examples, printError, printNote, UsageError } from './common'
import { register as registerDeploy } from './deploy/commands'
import { register as registerDoctor } from './doctor/command'
import { register as registerEmulator } from './emulator/command'
import { register as registerErrors } from './errors/command'
import { register as registerInit } from './init/command'
import { stdout } from './output'
import { register as registerPull } from './pull/command'
import { register as registerSend } from './send/command'
import { register as registerSpool } from './spool/command'
import { register as registerStatus } from './status'

const EXIT_CODES = `
Exit codes:
  ${EXIT.done}  done
  ${EXIT.failed}  the work failed, in whole or in part
  ${EXIT.usage}  wrong usage`

// A subcommand made with `program.command()` inherits these settings. It fails by throwing, or, when it has already
// reported the failure, by setting `process.exitCode`.
const program = new Command('snowfeed')
  .description('Set up, check and feed a Snowpipe Streaming pipeline.')
  .version(version)
  .exitOverride()
  .configureOutput({ writeOut: (text) => stdout.write(text) })
  .showHelpAfterError('Add --help to see the options and an example.')
  .addHelpText('after', examples('snowfeed init --template sensors', 'snowfeed send --help'))
  .addHelpText('afterAll', EXIT_CODES)

for (const register of [
  registerInit,
  registerEmulator,
  registerDoctor,
  registerSend,
  registerCollect,
  registerStatus,
  registerErrors,
  registerPull,
  registerSpool,
  registerDeploy,
])
  register(program)

// Rows and JSON go to stdout, so the log must not.
keepLogOnStderr()

// A reader that leaves early, such as `head`, must not stop rows on their way.
for (const output of [stdout, process.stderr]) {
  output.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exitCode = EXIT.failed
  })
}
stdout.once('error', ({ code, message }: NodeJS.ErrnoException) => {
  if (code !== 'EPIPE') printNote(`error: The output is incomplete, because it could not be written: ${message}`)
})

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    // The parser has printed its own errors, but not those that an action threw.
    if (error.code === 'commander.invalidArgument' && !error.message.startsWith('error:')) printError(error)
    if (error.exitCode !== 0) process.exitCode = EXIT.usage
    return
  }
  printError(error)
  process.exitCode = error instanceof UsageError ? EXIT.usage : EXIT.failed
})
