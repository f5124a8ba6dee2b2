import type { Command } from 'commander'
import { EXIT, examples, jsonOption, print, printJson, profileOption, tableOption } from '../common'
import { secondsOption } from '../table-client'
import { type Check, type DoctorFlags, runChecks } from './checks'

export function register(program: Command): void {
  program
    .command('doctor')
    .description('check each step from the profile to the table, without writing a row')
    .addOption(tableOption('the table to check as the last step'))
    .addOption(secondsOption('--timeout', 'how long to wait for each step', 10))
    .addOption(profileOption())
    .addOption(jsonOption())
    .addHelpText('after', examples('snowfeed doctor --table DB.PUBLIC.EVENTS'))
    .action(doctor)
}

async function doctor(flags: DoctorFlags & { json?: boolean }): Promise<void> {
  const checks: Check[] = []
  await runChecks(flags, (check) => {
    checks.push(check)
    if (!flags.json) print(`${check.result.padEnd(9)}${check.step.padEnd(13)}${check.detail}`)
  })
  const ok = checks.every(({ result }) => result !== 'failed')
  if (flags.json) printJson({ ok, checks })
  else print(ok ? '\nNo check failed. No row was written.' : '\nFix the failed step, and run this again.')
  if (!ok) process.exitCode = EXIT.failed
}
