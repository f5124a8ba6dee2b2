// Runs `snowfeed collect` against an emulator.
import assert from 'node:assert/strict'
import { clientOf, KEY } from '../collector/support.mjs'
import { emulatedProject, startCli } from './cli.mjs'
import { until } from './setup.mjs'

export const TABLE = 'SNOWFEED.STREAMING.SEGMENT_EVENTS'

export const idsIn = (emulator) => emulator.rows(TABLE).map((row) => row.ID)

/** An emulator, and ways to run collectors that share one folder, and so one spool. */
export async function collectProject(t, flags = [], emulatorOptions = {}) {
  const running = []
  // Hooks run in order, and the folder cannot be removed while a collector writes to it.
  t.after(() => Promise.all(running.map((stop) => stop('SIGKILL'))))
  const project = await emulatedProject(t, emulatorOptions)

  function spawn(moreFlags = [], { env, ...options } = {}) {
    const args = ['collect', '--port', '0', ...flags, ...moreFlags]
    const variables = { SNOWFEED_WRITE_KEYS: `web=${KEY}`, ...env }
    const { child, output, exited } = startCli(args, { cwd: project.cwd, env: variables, ...options })
    async function printed(pattern) {
      await until(() => pattern.test(output.stdout) || child.exitCode !== null)
      return output.stdout.match(pattern) ?? assert.fail(`The collector ended: ${JSON.stringify(await exited)}`)
    }
    function stop(signal = 'SIGTERM') {
      child.kill(signal)
      return exited
    }
    running.push(stop)
    return { pid: child.pid, output, printed, stop }
  }

  async function start(...args) {
    const collector = spawn(...args)
    const [, url] = await collector.printed(/^Collecting at (\S+) into .*\n/)
    return { ...collector, ...clientOf(url) }
  }
  return { ...project, spawn, start }
}

/** Gives its standard output. */
export async function assertStops(collector) {
  const { code, stdout, stderr } = await collector.stop()
  assert.equal(code, 0, stderr)
  return stdout
}
