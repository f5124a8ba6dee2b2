// An HTTP collector of clickstream events. An event that got a 202 is on local disk, and reaches Snowflake at least
// once, through outages and crashes. Queries should therefore deduplicate on EVENT_ID.
//
//   CREATE TABLE CLICKSTREAM_EVENTS (EVENT_ID STRING, EVENT_TYPE STRING, EVENT_TS TIMESTAMP_TZ, USER_ID STRING,
//     SESSION_ID STRING, PAGE_URL STRING, REFERRER STRING, PROPERTIES VARIANT);
//
//   SNOWFLAKE_PROFILE=profile.json SPOOL_DIR=/var/lib/clickstream node examples/clickstream/main.mjs
//   curl -i 127.0.0.1:8080/events -d '{"EVENT_TYPE":"page_view","PAGE_URL":"https://example.com/"}'
//
// Give each process a SPOOL_DIR of its own, on a disk that outlives it. The other settings and their defaults are
// below. TLS, CORS and authentication are left to the proxy in front.
import { once } from 'node:events'
import { createTableClient } from 'snowfeed'
import { createCollector } from './server.mjs'

const { env } = process
if (!env.SNOWFLAKE_PROFILE || !env.SPOOL_DIR) {
  console.error('Usage: SNOWFLAKE_PROFILE=profile.json SPOOL_DIR=<directory> node main.mjs')
  process.exit(2)
}

// A shutdown waits this long for requests, then as long for Snowflake. Both should fit in the platform's grace period.
const drainTimeoutMs = Number(env.DRAIN_TIMEOUT_MS || 10_000)

const client = await createTableClient({
  clientName: 'clickstream',
  dbName: env.SNOWFLAKE_DATABASE || 'SNOWFEED',
  schemaName: env.SNOWFLAKE_SCHEMA || 'PUBLIC',
  tableName: env.SNOWFLAKE_TABLE || 'CLICKSTREAM_EVENTS',
  profilePath: env.SNOWFLAKE_PROFILE,
  spool: { dir: env.SPOOL_DIR, maxBytes: Number(env.SPOOL_MAX_BYTES || 2 ** 30) },
})
const server = createCollector(await client.getElasticChannel())
await once(server.listen(Number(env.PORT || 8080), env.HOST || '127.0.0.1'), 'listening')

const stopRequested = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')])
console.log(`Listening on port ${server.address().port}`)
await stopRequested

// Requests under way still need the client, so the server closes first.
setTimeout(() => server.closeAllConnections(), drainTimeoutMs).unref()
server.close()
console.log('Draining')
await once(server, 'close')
try {
  await client.close({ timeoutMs: drainTimeoutMs })
} catch (error) {
  if (error.outcome !== 'spooled') throw error
  console.log('Some events stay in the spool. The next start sends them.')
}
