import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { EMPTY_HOME, emulate, temporaryDirectory } from './setup.mjs'
import { IS_FULL } from './size.mjs'

export const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url))
export const FAST_CLOCK = fileURLToPath(new URL('./programs/fast-clock.cjs', import.meta.url))
const WARM_START = fileURLToPath(new URL('./programs/warm-start.cjs', import.meta.url))

/**
 * Starts the command with its input open. `output` grows while it runs. One that hangs is killed.
 * `through` is a command that sets something up and then runs the rest of its arguments.
 */
export function startCli(args, { cwd, env, through = [] } = {}) {
  const [command, ...rest] = [...through, process.execPath, CLI, ...args]
  // A full run starts the command as a user does, and so does a test that limits it or has options of its own.
  const preload = IS_FULL || through.length > 0 ? {} : { NODE_OPTIONS: `--require ${JSON.stringify(WARM_START)}` }
  const child = spawn(command, rest, {
    cwd,
    env: { ...process.env, HOME: EMPTY_HOME, XDG_CONFIG_HOME: undefined, ...preload, ...env },
    timeout: 120_000,
    killSignal: 'SIGKILL',
  })
  const output = { stdout: '', stderr: '' }
  for (const name of Object.keys(output)) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text
    })
  }
  // A command may end without reading its input.
  child.stdin.on('error', () => {})
  const exited = once(child, 'close').then(([code, signal]) => ({ code: code ?? signal, ...output }))
  return { child, output, exited }
}

/** Runs the command to its end, and gives `{ code, stdout, stderr }`. */
export function runCli(args, { input, ...options } = {}) {
  const { child, exited } = startCli(args, options)
  child.stdin.end(input)
  return exited
}

/** A new folder whose profile.json holds `properties`. `run` runs the command in it. */
export function projectWith(t, properties) {
  const cwd = temporaryDirectory(t)
  const write = (name, content) => writeFileSync(join(cwd, name), content)
  write('profile.json', JSON.stringify(properties))
  return { cwd, write, run: (args, options) => runCli(args, { cwd, ...options }) }
}

/** An emulator and a folder with a profile for it. */
export async function emulatedProject(t, options) {
  const emulator = await emulate(t, options)
  return { emulator, ...projectWith(t, emulator.properties) }
}
