import type { Writable } from 'node:stream'
import { isMainThread } from 'node:worker_threads'
import type { Delivery } from '../channel/delivery'
import { bypassStreams, connect, failure, kindOf, UnorderedChannel } from '../core'
import type { ConnectOptions } from '../snowflake/connection'
import type { TableDefinition } from '../tables/definition'
import { LogStream } from './log-stream'

/** The `options` of `pino.transport({ target: 'snowfeed/pino', options })`. */
interface PinoOptions extends ConnectOptions {
  /** The table for the log lines: its name, or what `defineTable` gives. */
  table: string | TableDefinition
}

/** pino and its worker add these to a transport's options. */
const ADDED_BY_PINO = ['$context', 'pinoWillSendConfig', 'levels', 'dedupe']

/**
 * The transport that pino loads in its worker thread. It has a connection of its own, which closes with the stream.
 * It never fails the stream: a line that it cannot store is counted, and reported on standard error.
 */
function transport(options: PinoOptions): Writable {
  if (kindOf(options) !== 'an object' || options.table == null) {
    throw failure('ConfigError', "snowfeed/pino needs the option table, as in { table: 'DB.PUBLIC.LOGS' }.")
  }
  // A worker's streams pass through the main thread, which at exit only waits for this one.
  if (!isMainThread) bypassStreams()
  const own = Object.entries(options).filter(([name]) => name !== 'table' && !ADDED_BY_PINO.includes(name))
  const connection = connect({ clientName: 'pino', ...Object.fromEntries(own) })
  try {
    return new LogStream(connection, UnorderedChannel.deliveryOf(connection.table(options.table)) as Delivery)
  } catch (error) {
    connection.close({ waitForFlush: false }).catch(() => {})
    throw error
  }
}

// Both `require` and a default `import` then give the function itself.
export = transport
