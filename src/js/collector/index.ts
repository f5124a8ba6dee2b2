import type { IncomingMessage, ServerResponse } from 'node:http'
import { failure, kindOf, warnOfUnknownOptions } from '../core'
import { Origins } from './cors'
import { Endpoint } from './endpoint'
import { handleFetchRequest } from './fetch'
import type { Pipeline } from './ingest'
import { handleNodeRequest } from './node-http'
import { Proxies } from './proxy'
import { eventCountsOf } from './report'
import { type CollectorChannel, isChannel } from './store'
import type { SegmentRow } from './table'
import { WriteKeys } from './write-keys'

export type { CollectorChannel } from './store'
export type { SegmentRow } from './table'
export { segmentTable } from './table'

/** For `createCollector`. */
export interface CollectorOptions<Row extends object = SegmentRow> {
  /**
   * Where the rows go, such as `snowflake.table(segmentTable('DB.SCHEMA.EVENTS'))`, or a function that chooses a channel
   * for each row. With a spool, a request is answered once its rows are on disk, and otherwise once they are acknowledged.
   */
  channel: CollectorChannel<Row> | ((row: Row) => CollectorChannel<Row>)
  /** Each source's write key, by the name that its rows get in `SOURCE`. A request with any other key gets a 401. */
  writeKeys: Readonly<Record<string, string | undefined>>
  /**
   * The origins of the pages that may send events, such as `https://shop.example.com`, or `'*'` for all.
   * Default: only the collector's own origin. Servers send no origin, and need no entry.
   */
  allowedOrigins?: readonly string[]
  /**
   * Default `false`, which ignores the `X-Forwarded-*` headers. Behind proxies, give their number, and the visitor's
   * address is the one that the outermost saw. `true` takes the header's first address, which a sender can forge.
   */
  trustProxy?: boolean | number
  /** Gives the row to store, or `null` to drop it. It must not be async. If it throws, that one event is rejected. */
  transform?: (row: SegmentRow) => Row | null
}

/** Answers Segment's tracking API, under any path prefix. Both functions can be passed on as they are. */
export interface Collector {
  /** For `node:http`, Express and Fastify. It answers every request, with a 404 if the path is not its own. */
  handle(this: void, request: IncomingMessage, response: ServerResponse): void
  /** For Next.js, Hono and Bun. A `Request` has no socket, so the visitor's address is known only with `trustProxy`. */
  fetch(this: void, request: Request): Promise<Response>
}

/** A table that cannot take a `SegmentRow` as it is needs a `transform`. */
type NeedsTransform<Row> = SegmentRow extends Row ? unknown : Record<'transform', unknown>

const OPTIONS = ['channel', 'writeKeys', 'allowedOrigins', 'trustProxy', 'transform']

/** Makes a collector for the events of Segment's and RudderStack's libraries. A wrong option throws at once. */
export function createCollector<Row extends object = SegmentRow>(
  options: CollectorOptions<Row> & NeedsTransform<Row>,
): Collector {
  if (kindOf(options) !== 'an object') throw failure('ConfigError', 'Pass an object with channel and writeKeys.')
  warnOfUnknownOptions(options, OPTIONS)
  const { channel, transform, allowedOrigins, trustProxy } = options
  if (typeof channel !== 'function' && !isChannel(channel)) {
    throw failure('ConfigError', 'channel must be an unordered channel, such as snowflake.table(...), or a function.')
  }
  if (transform != null && typeof transform !== 'function')
    throw failure('ConfigError', 'transform must be a function.')
  const writeKeys = new WriteKeys(options.writeKeys)
  const [origins, proxies] = [new Origins(allowedOrigins ?? undefined), new Proxies(trustProxy ?? undefined)]
  const endpoint = new Endpoint({ channel, transform } as Pipeline, writeKeys, origins, proxies)
  for (const source of writeKeys.names) eventCountsOf(source)
  return {
    handle: (request, response) => handleNodeRequest(endpoint, request, response),
    fetch: (request) => handleFetchRequest(endpoint, request),
  }
}
