// Runs one snippet of the docs, with the globals that a fragment may take as given. It runs in a namespace of its own,
// where the ports that the docs name are free.
import { once } from 'node:events'
import { copyFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { basename, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { connect, defineTable } from 'snowfeed'
import { startEmulator } from 'snowfeed/emulator'

const emulator = await startEmulator()
const { url, account, user, private_key } = emulator.properties
writeFileSync('profile.json', JSON.stringify(emulator.properties))
writeFileSync('key.p8', private_key)
writeFileSync(
  'connections.toml',
  `[prod]\nurl = "${url}"\naccount = "${account}"\nuser = "${user}"\nprivate_key_file = "key.p8"`,
)
writeFileSync('events.ndjson', '{"EVENT_ID":"a1"}\n')

// The test helpers clear the environment and silence the log when they load.
const { MemoryCluster } = await import('../support/kafka.mjs')
const { setLogger } = await import('snowfeed')
setLogger(null)
Object.assign(process.env, {
  SNOWFLAKE_PROFILE: 'profile.json',
  SNOWFLAKE_HOME: '.',
  KEY: private_key,
  WEB_WRITE_KEY: 'key',
})

const clickhouse = createServer((request, response) => request.resume().on('end', () => response.end()))
await once(clickhouse.listen(8123), 'listening')

const cluster = new MemoryCluster('orders', 1)
cluster.produce(0, '{"type":"placed","amount":1}')

/** As much of Snowflake's driver as `putUploader` uses. */
function execute({ sqlText, complete }) {
  const path = /^PUT 'file:\/\/(.*?)'/.exec(sqlText)?.[1]
  if (path) copyFileSync(path, join(emulator.stageDir, basename(path)))
  complete(undefined, undefined, [{ status: 'UPLOADED' }])
}

const snowflake = connect({ dbName: 'SHOP', schemaName: 'PUBLIC' })
Object.assign(globalThis, {
  emulator,
  snowflake,
  channel: snowflake.table('CLICKS'),
  Orders: defineTable('SHOP.PUBLIC.ORDERS', { ORDER_ID: 'VARCHAR NOT NULL' }),
  orders: [{ ORDER_ID: 'a1' }, { ORDER_ID: 'a2' }],
  consumer: cluster.consumer(),
  connection: { execute },
})

await import(pathToFileURL(process.argv[2]))
await snowflake.close()
process.exit()
