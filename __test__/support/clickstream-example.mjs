import { once } from 'node:events'
import { join } from 'node:path'
import { runScript } from './child.mjs'
import { emulatedProject } from './cli.mjs'

const MAIN = new URL('../../examples/clickstream/main.mjs', import.meta.url)

/** Runs examples/clickstream against an emulator. */
export async function startExample(t) {
  let stop
  // Hooks run in order, and the folder cannot be removed while the example writes to it.
  t.after(() => stop?.('SIGKILL'))
  const { emulator, cwd } = await emulatedProject(t)
  const env = {
    SNOWFLAKE_PROFILE: join(cwd, 'profile.json'),
    SPOOL_DIR: join(cwd, 'spool'),
    PORT: '0',
    HOST: '127.0.0.1',
  }
  const { child, exited } = runScript(t, MAIN, { env })
  stop = (signal) => {
    child.kill(signal)
    return exited
  }
  const first = await Promise.race([once(child.stdout, 'data'), exited.then(JSON.stringify)])
  const port = /^Listening on port (\d+)/.exec(first)?.[1]
  if (port === undefined) throw new Error(`The example did not start: ${first}`)
  return { url: `http://127.0.0.1:${port}`, emulator, stop }
}
