// Connections from `connect()`. The `connect` of setup.mjs gives a table client.
import { join } from 'node:path'
import * as snowfeed from 'snowfeed'
import { idsIn, startMock } from './mock.mjs'
import { emulate, range, temporaryDirectory } from './setup.mjs'

export const SCHEMA = { dbName: 'DB', schemaName: 'PUBLIC' }
/** Makes a stuck connection fail its test instead of hanging it. */
export const BOUNDED = { timeout: 90_000 }

export const MISSING_TABLE = { status: 404, body: { code: 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED' } }
export const REFUSED_SIGN_IN = { status: 401, body: { code: '390144', message: 'JWT token is invalid.' } }

export const tableNames = (count) => range(count).map((index) => `T${index}`)
export const tableOf = (request) => /\/tables\/(?:%22)?(\w+)/.exec(request.path)?.[1]

/** A connection that ends with the test. */
export function openConnection(t, options) {
  const connection = snowfeed.connect(options)
  t.after(() => connection.close({ waitForFlush: false }).catch(() => {}))
  return connection
}

/** A connection in DB.PUBLIC. Its `spool`, if it has one, gets a new directory unless it names one. */
export function openInSchema(t, properties, { spool, ...options } = {}) {
  let connection
  // Registered first, so that the connection lets go of the directory before it is removed.
  t.after(() => connection?.close({ waitForFlush: false }).catch(() => {}))
  const dir = spool && (spool.dir ?? join(temporaryDirectory(t), 'spool'))
  connection = snowfeed.connect({ ...SCHEMA, properties, ...options, ...(spool && { spool: { ...spool, dir } }) })
  return { connection, dir }
}

/** An emulator and a connection to it. */
export async function startConnection(t, { properties, emulator: emulatorOptions, ...options } = {}) {
  const emulator = await emulate(t, emulatorOptions)
  return {
    ...openInSchema(t, { ...emulator.properties, ...properties }, options),
    emulator,
    requests: (kind) => emulator.requests.filter((request) => request.kind === kind),
    /** The `id` of every row in the table, ascending. */
    ids: (table) =>
      emulator
        .rows(table)
        .map((row) => row.id)
        .sort((a, b) => a - b),
  }
}

/**
 * A mock and a connection to it, for tests that count sockets or hold replies.
 * `service.answer` is given the table of each append. It returns a reply, or nothing to store the rows.
 */
export async function startMockedConnection(t, options) {
  const stored = new Map()
  const service = { answer: undefined }
  const mock = await startMock(t, {
    async append(request) {
      const table = tableOf(request)
      const reply = await service.answer?.(table)
      if (!reply) stored.set(table, [...(stored.get(table) ?? []), ...idsIn(request)])
      return reply
    },
  })
  return {
    ...openInSchema(t, mock.properties, { compression: 'none', ...options }),
    mock,
    service,
    /** The `id` of every row in the table, ascending. */
    ids: (table) => [...(stored.get(table) ?? [])].sort((a, b) => a - b),
  }
}
