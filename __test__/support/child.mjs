import { fork } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { TARGET } from './setup.mjs'

/**
 * Runs a script in its own process. `exited` gives its exit code and output. One that hangs is killed.
 * `through` is a command that sets something up and then runs the rest of its arguments.
 */
export function runScript(t, url, { args = [], env, execArgv = [], through = [] } = {}) {
  const [execPath, ...leadingArgs] = [...through, process.execPath, ...execArgv]
  const child = fork(url, args, {
    env: { ...process.env, ...env },
    execPath,
    execArgv: leadingArgs,
    silent: true,
    timeout: 120_000,
    killSignal: 'SIGKILL',
  })
  t.after(() => child.kill('SIGKILL'))
  const exited = Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]).then(
    ([[code, signal], stdout, stderr]) => ({ code: code ?? signal, stdout, stderr }),
  )
  const diedEarly = async () => {
    throw new Error(`The process ended without a message: ${JSON.stringify(await exited)}`)
  }
  const nextMessage = async () => (await Promise.race([once(child, 'message'), diedEarly()]))[0]
  return { child, exited, nextMessage }
}

/** Runs a file of ./programs. It finds its client's options in CLIENT_OPTIONS. */
export function runProgram(t, name, options, { env, ...rest } = {}) {
  return runScript(t, new URL(`programs/${name}`, import.meta.url), {
    env: { CLIENT_OPTIONS: JSON.stringify({ ...TARGET, ...options }), ...env },
    ...rest,
  })
}
