// A spool directory that several connections share, in this process and in others.
import { join } from 'node:path'
import * as snowfeed from 'snowfeed'
import { runScript } from './child.mjs'
import { emulate, temporaryDirectory } from './setup.mjs'

export async function startSharedSpool(t, spoolOptions) {
  const endings = []
  // Registered first, so that every writer lets go of the directory before it is removed.
  t.after(() => Promise.allSettled(endings.map((end) => end())))
  const emulator = await emulate(t)
  const dir = join(temporaryDirectory(t), 'spool')
  const options = {
    dbName: 'DB',
    schemaName: 'PUBLIC',
    properties: emulator.properties,
    spool: { dir, ...spoolOptions },
  }

  return {
    emulator,
    dir,
    /** The `id` of every row in the table, ascending, duplicates included. */
    ids: (table) =>
      emulator
        .rows(table)
        .map((row) => row.id)
        .sort((a, b) => a - b),
    open(more) {
      const connection = snowfeed.connect({ ...options, ...more })
      endings.push(() => connection.close({ waitForFlush: false }))
      return connection
    },
    /** Starts a connection in another process. `ask` gives it a command, and resolves once that is done. */
    async startWorker(more, variables) {
      const env = { CLIENT_OPTIONS: JSON.stringify({ ...options, ...more }), ...variables }
      const { child, exited, nextMessage } = runScript(t, new URL('programs/spool-worker.mjs', import.meta.url), {
        env,
      })
      function kill() {
        child.kill('SIGKILL')
        return exited
      }
      function ask(...command) {
        child.send(command)
        return nextMessage()
      }
      endings.push(kill)
      await nextMessage()
      return { ask, kill }
    },
  }
}
