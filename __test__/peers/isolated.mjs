// Runs test scenarios in a network namespace that has nothing but loopback, because these peers know their vendors' hosts.
import assert from 'node:assert/strict'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { isInstalled } from './installed.mjs'
import { isIsolated, pythonSdkObstacle, runIsolated } from './support.mjs'

async function runInside(scenarios) {
  assert.ok(isIsolated(), 'These scenarios may run only inside runIsolated().')
  const hooks = []
  try {
    await scenarios[await json(process.stdin)]({ after: (hook) => hooks.push(hook) })
  } finally {
    for (const hook of hooks) await hook()
  }
  console.log('{}')
  process.exit()
}

/**
 * Declares a test for each scenario, which runs `file` again in a namespace of its own. There a scenario gets a `t` that
 * has only `after`. `isReady(t)` skips the test and gives false if something else is missing.
 */
export async function isolatedTests(file, peer, scenarios, isReady = () => true) {
  if (isIsolated() && process.argv[1] === fileURLToPath(file)) return runInside(scenarios)
  for (const name of Object.keys(scenarios)) {
    test(name, async (t) => {
      const obstacle = pythonSdkObstacle()
      if (obstacle && !obstacle.installable) return t.skip(obstacle.reason)
      if (isInstalled(t, peer) && isReady(t)) await runIsolated(file, name, { timeoutMs: 400_000 })
    })
  }
}
