// An HTTP collector of clickstream events. An event that got a 202 is on local disk, and reaches Snowflake at least
// once, through outages and crashes. Queries should therefore deduplicate on EVENT_ID.
//
//   CREATE TABLE CLICKSTREAM_EVENTS (EVENT_ID STRING, EVENT_TYPE STRING, EVENT_TS TIMESTAMP_TZ, USER_ID STRING,
//     SESSION_ID STRING, PAGE_URL STRING, REFERRER STRING, PROPERTIES VARIANT);
//
//   SNOWFLAKE_PROFILE=profile.json SPOOL_DIR=/var/lib/clickstream node examples/clickstream/main.mjs
//   curl -i 127.0.0.1:8080/events -d '{"EVENT_TYPE":"page_view","PAGE_URL":"https://example.com/"}'
//
// Put SPOOL_DIR on a disk that outlives the process. The processes of one machine may share it, and a live one then
// sends what a dead one left. The other settings and their defaults are below. TLS, CORS and authentication are left
// to the proxy in front.
import { once } from 'node:events'
import { connect } from 'snowfeed'
import { createCollector } from './server.mjs'

const { env } = process
if (!env.SNOWFLAKE_PROFILE || !env.SPOOL_DIR) {
  console.error('Usage: SNOWFLAKE_PROFILE=profile.json SPOOL_DIR=<directory> node main.mjs')
  process.exit(2)
}

// A shutdown waits this long for requests, then as long for Snowflake. Both should fit in the platform's grace period.
const drainTimeoutMs = Number(env.DRAIN_TIMEOUT_MS || 10_000)

const snowflake = connect({
  clientName: 'clickstream',
  dbName: env.SNOWFLAKE_DATABASE || 'SNOWFEED',
  schemaName: env.SNOWFLAKE_SCHEMA || 'PUBLIC',
  spool: { dir: env.SPOOL_DIR, maxBytes: Number(env.SPOOL_MAX_BYTES || 2 ** 30) },
})
const server = createCollector(snowflake.table(env.SNOWFLAKE_TABLE || 'CLICKSTREAM_EVENTS'))
await once(server.listen(Number(env.PORT || 8080), env.HOST || '127.0.0.1'), 'listening')

const stopRequested = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')])
console.log(`Listening on port ${server.address().port}`)
await stopRequested

// Requests under way still need the connection, so the server closes first.
setTimeout(() => server.closeAllConnections(), drainTimeoutMs).unref()
server.close()
console.log('Draining')
await once(server, 'close')
try {
  await snowflake.close({ timeoutMs: drainTimeoutMs })
} catch (error) {
  if (error.outcome !== 'spooled') throw error
  console.log('Some events stay in the spool. The next start sends them.')
}
