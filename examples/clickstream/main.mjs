// A web server that serves a page and collects its events. An event that got a 200 is on local disk, and reaches
// Snowflake at least once, through outages and crashes. With `npx snowfeed emulator` running in this folder:
//
//   SNOWFLAKE_PROFILE=emulator-profile.json SPOOL_DIR=spool node examples/clickstream/main.mjs
//
// Then open http://127.0.0.1:8080. For a real account, `snowfeed init --template segment` writes the table's SQL.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { connect } from 'snowfeed'
import { createCollector, segmentTable } from 'snowfeed/collector'

const { env } = process
if (!env.SNOWFLAKE_PROFILE || !env.SPOOL_DIR) {
  console.error('Usage: SNOWFLAKE_PROFILE=profile.json SPOOL_DIR=<directory> node main.mjs')
  process.exit(2)
}

// A shutdown waits this long for requests, then as long for Snowflake. Both should fit in the platform's grace period.
const DRAIN_TIMEOUT_MS = 10_000
const page = readFileSync(new URL('page.html', import.meta.url))

const snowflake = connect({ spool: { dir: env.SPOOL_DIR } })
const collector = createCollector({
  channel: snowflake.table(segmentTable(env.SNOWFLAKE_TABLE || 'SNOWFEED.STREAMING.SEGMENT_EVENTS')),
  // A page's key is no secret, since every visitor can read it.
  writeKeys: { shop: 'example-key' },
})
const server = createServer((request, response) => {
  if (request.url.split('?')[0] === '/')
    response.writeHead(200, { 'content-type': 'text/html; charset=utf-8' }).end(page)
  else collector.handle(request, response)
})
await once(server.listen(Number(env.PORT || 8080), env.HOST || '127.0.0.1'), 'listening')

const stopRequested = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')])
console.log(`Listening on port ${server.address().port}`)
await stopRequested

// Requests under way still need the connection, so the server closes first.
setTimeout(() => server.closeAllConnections(), DRAIN_TIMEOUT_MS).unref()
await once(server.close(), 'close')
try {
  await snowflake.close({ timeoutMs: DRAIN_TIMEOUT_MS })
} catch (error) {
  if (error.outcome !== 'spooled') throw error
  console.log('Some events stay in the spool. The next start sends them.')
}
