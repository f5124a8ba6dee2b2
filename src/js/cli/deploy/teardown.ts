import { createInterface } from 'node:readline'
import { qualifiedName } from '../../sql/quote'
import { count, describeError, print, printNote } from '../common'
import { type SqlApi, withSqlApi } from '../sql-api'
import { labelOf } from './inspect'
import { readManifest } from './kit-files'
import { planTeardown, type Step } from './teardown-plan'

export interface TeardownFlags {
  kit: string
  profile?: string
  yes?: boolean
}

function printPlan(steps: Step[]): void {
  for (const { object, keptBecause, rows } of steps) {
    if (keptBecause) print(`keep  ${labelOf(object)}: ${keptBecause}`)
    else print(`drop  ${labelOf(object)}${rows ? ` (${count(rows, 'row')})` : ''}`)
  }
}

/** Gives an empty answer on Ctrl+C or at the end of the input. */
function ask(question: string): Promise<string> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  return new Promise<string>((resolve) => {
    terminal.once('close', () => resolve('')).question(question, resolve)
  }).finally(() => terminal.close())
}

async function confirm(question: string): Promise<void> {
  if (!process.stdin.isTTY) {
    throw new Error('Nothing was dropped, because there is no terminal to ask on. Add --yes to drop what is listed.')
  }
  if (!/^y(es)?$/i.test((await ask(`\n${question} [y/N] `)).trim())) throw new Error('Nothing was dropped.')
}

// It stops at the first failure: going on would drop the schema around an object that refused to go.
async function dropAll(api: SqlApi, steps: Step[]): Promise<void> {
  for (const [done, { object }] of steps.entries()) {
    const statement = `DROP ${object.kind} IF EXISTS ${qualifiedName(object.name)}`
    printNote(`[${done + 1}/${steps.length}] ${statement}`)
    await api.run(statement).catch((error: unknown) => {
      const advice = `Dropped ${count(done, 'object')} before this one. Fix the cause and run teardown again.`
      throw new Error(`${statement}: ${describeError(error)}\n${advice}`)
    })
  }
}

const dropsOf = (steps: Step[]) => steps.filter((step) => !step.keptBecause)
const fingerprintOf = (steps: Step[]) => JSON.stringify(dropsOf(steps).map((step) => step.object))

export async function teardown({ kit, profile, yes }: TeardownFlags): Promise<void> {
  const manifest = readManifest(kit)
  await withSqlApi(profile, async (api) => {
    printNote(`Looking at what ${api.url} holds.`)
    const steps = await planTeardown(api, manifest)
    const drops = dropsOf(steps)
    printPlan(steps)
    if (drops.length === 0) return print('Nothing to drop.')
    if (!yes) {
      await confirm(`Drop ${count(drops.length, 'object')}, with the rows in them?`)
      // The question may have waited for hours.
      if (fingerprintOf(await planTeardown(api, manifest)) !== fingerprintOf(steps)) {
        throw new Error('Nothing was dropped, because the account changed after the list was made. Run teardown again.')
      }
    }
    await dropAll(api, drops)
    print(`Dropped ${count(drops.length, 'object')}, and kept ${steps.length - drops.length}.`)
  })
}
