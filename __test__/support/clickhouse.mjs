import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { runScript } from './child.mjs'
import { idsIn, startMock } from './mock.mjs'

export const STORED = { body: '' }
/** A linger that never ends, so that only a flush or a full batch sends. */
export const NO_TIMER = { lingerMs: 3_600_000 }

export const exception = (code, status = 500, text = 'No.') => ({
  status,
  headers: { 'x-clickhouse-exception-code': code },
  body: `Code: ${code}. DB::Exception: ${text}`,
})

export const tokenOf = (request) => request.query.insert_deduplication_token
export const ascending = (ids) => [...ids].sort((a, b) => a - b)

/** A channel that ends with the test. */
export async function openClickHouse(t, options) {
  const channel = await createClickHouseChannel({ database: 'db', table: 'events', ...options })
  t.after(() => channel.close({ waitForFlush: false }).catch(() => {}))
  return channel
}

/**
 * A scripted ClickHouse. `answer` may be replaced, and returns a reply, or nothing to store the rows.
 * It gets the request, and a function that stores the rows whatever the reply.
 */
export async function mockClickHouse(t, answer) {
  const stored = new Map()
  const mock = await startMock(t, {
    async other(request) {
      // As ClickHouse does, it drops an insert whose token it has stored.
      const store = () => stored.has(tokenOf(request)) || stored.set(tokenOf(request), request)
      const reply = await server.answer?.(request, store)
      if (!reply) store()
      return reply ?? STORED
    },
  })
  const options = { url: mock.url, compression: 'none' }
  const server = {
    answer,
    options,
    inserts: () => mock.requests(),
    ids: () => ascending([...stored.values()].flatMap(idsIn)),
    lines: () => [...stored.values()].flatMap(({ body }) => String(body).split('\n').filter(Boolean)),
    open: (more) => openClickHouse(t, { ...options, ...more }),
  }
  return server
}

/** Spools the rows 0 to `count` - 1 in another process, and resolves once they are synced. It sends until killed. */
export async function startSpooling(t, options, count) {
  const env = { CLIENT_OPTIONS: JSON.stringify({ database: 'db', table: 'events', ...options }) }
  const script = new URL('programs/clickhouse-spool.mjs', import.meta.url)
  const { child, exited, nextMessage } = runScript(t, script, { env, args: [count] })
  await nextMessage()
  return {
    kill() {
      child.kill('SIGKILL')
      return exited
    },
  }
}
