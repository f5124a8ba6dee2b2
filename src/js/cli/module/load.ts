// Runs the user's module, and gives the tables that it exports.
import { fork } from 'node:child_process'
import { existsSync, statSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import type { TableDefinition } from '../../tables/definition'
import { SIGNALS } from '../signals'

export interface Exported {
  /** Where the module has it, such as `Orders` or `tables.orders`. */
  label: string
  definition: TableDefinition
}

export type Outcome = { exported: Exported[] } | { message: string; cause: 'dependency' | 'definition' | 'other' }

/** The module imports a package that is not installed here. */
export class MissingDependency extends Error {}

const TIME_LIMIT_SECONDS = 60
const WHICH_FILE = 'Give --tables the module that calls defineTable.'
const ADVICE = 'The command runs the module, so keep the definitions in one that does nothing else.'

async function runInChild(path: string): Promise<Outcome> {
  // What the module prints goes to standard error, so that it never mixes with a report.
  const child = fork(join(__dirname, 'loader.js'), [path], { stdio: ['ignore', 2, 2, 'ipc'], execArgv: [] })
  const answer = new Promise<Outcome>((settle, reject) => {
    // A module may send messages of its own, as a service does when it is ready.
    child.on('message', (sent) => ('exported' in Object(sent) || 'cause' in Object(sent)) && settle(sent as Outcome))
    child.on('error', reject)
    child.on('close', () => settle({ message: 'It ended the process, or never finished loading.', cause: 'other' }))
  })
  const late: Outcome = { message: `It was still loading after ${TIME_LIMIT_SECONDS} s.`, cause: 'other' }
  // A module that is stuck in a loop would not notice that the command has gone.
  function endBoth(signal: NodeJS.Signals): void {
    child.kill('SIGKILL')
    process.kill(process.pid, signal)
  }
  for (const signal of SIGNALS) process.once(signal, endBoth)
  try {
    return await Promise.race([answer, delay(TIME_LIMIT_SECONDS * 1000, late, { ref: false })])
  } finally {
    for (const signal of SIGNALS) process.off(signal, endBoth)
    // A module may catch any other signal.
    child.kill('SIGKILL')
  }
}

export async function loadDefinitions(file: string): Promise<Exported[]> {
  if (!existsSync(file)) throw new Error(`${file}: There is no such file. ${WHICH_FILE}`)
  const outcome = await runInChild(resolve(file))
  if ('cause' in outcome) {
    // A folder is a module only if it has an index file.
    if (statSync(file).isDirectory() && outcome.message.includes(`Cannot find module '${resolve(file)}'`))
      throw new Error(`${file}: This is a folder. ${WHICH_FILE}`)
    const message = `${file} could not be loaded: ${outcome.message}${outcome.cause === 'definition' ? '' : `\n${ADVICE}`}`
    throw outcome.cause === 'dependency' ? new MissingDependency(message) : new Error(message)
  }
  if (outcome.exported.length > 0) return outcome.exported
  throw new Error(
    `${file} exports no table. Write one as: export const Orders = defineTable('SHOP.PUBLIC.ORDERS', { ... })`,
  )
}
