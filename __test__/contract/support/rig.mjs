// Sets up one kind of channel for one test: a destination for each leg, and a directory for what waits on disk.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { runScript } from '../../support/child.mjs'
import { ascending } from '../../support/clickhouse.mjs'
import { temporaryDirectory, until } from '../../support/setup.mjs'
import { FLUSH_MS } from '../../support/spool.mjs'
import { startDestination } from './destinations.mjs'
import { open } from './open.mjs'

export async function startRig(t, kind) {
  const opened = []
  // Registered first, so that the channels let go of the directory before it is removed.
  t.after(() => Promise.allSettled(opened.map(({ close }) => close({ waitForFlush: false }))))
  const dir = temporaryDirectory(t)
  /** One for each destination, so a channel that is no fan-out has one. `path` holds the names that lead to it. */
  const legs = []

  async function planFor({ type, hasSpool = false, legs: shapes }, path) {
    if (shapes) {
      const plans = {}
      for (const [name, shape] of Object.entries(shapes)) plans[name] = await planFor(shape, [...path, name])
      return { legs: plans }
    }
    const destination = await startDestination(t, type)
    const name = path.join('.') || type
    const ids = () => ascending(destination.lines().map((line) => JSON.parse(line).id))
    legs.push({ ...destination, name, path, hasSpool, ids })
    const disk = type === 'files' ? { dir: join(dir, name) } : hasSpool && { spool: { dir: join(dir, name) } }
    return { type, options: { ...destination.options, ...disk } }
  }
  const plan = await planFor(kind.shape, [])

  const rig = {
    kind,
    dir,
    legs,
    async open(tuning) {
      opened.push(await open(plan, tuning))
      return opened.at(-1)
    },
    /** Starts again on the same directory, and ends once whatever was left there is delivered. */
    restart: async () => (await rig.open()).close({ timeoutMs: FLUSH_MS }),
    /** Runs a file of ../programs, which finds the plan and the tuning in its environment. */
    run: (name, { tuning = {}, ...options } = {}) =>
      runScript(t, new URL(`../programs/${name}`, import.meta.url), {
        env: { PLAN: JSON.stringify(plan), TUNING: JSON.stringify(tuning) },
        ...options,
      }),
    /** Starts a trouble. `struck` waits until each of the troubled legs has met it so many times. */
    cause(trouble, troubled = legs) {
      const strikes = troubled.map(() => 0)
      const ends = troubled.map((leg, index) => leg.cause(trouble, () => void strikes[index]++))
      return {
        struck: (times = 1) => until(() => strikes.every((count) => count >= times)),
        end() {
          for (const end of ends) end()
        },
      }
    },
    /** Checks that each destination holds these rows once, and no others. */
    assertHolds(ids, holders = legs) {
      for (const leg of holders)
        assert.deepEqual(leg.ids(), ids, `${leg.name} holds ${leg.ids().length} rows, not ${ids.length}, or other ones`)
    },
  }
  return rig
}
