// Spools rows on many channels whose host is being looked up, and delivers one on a channel that needs no lookup.
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { createTableClient } from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'

const { dir, clickhouse, ...snowflake } = JSON.parse(process.env.CLIENT_OPTIONS)
const byName = (url) => url.replace('127.0.0.1', 'localhost')

const client = await createTableClient({
  ...snowflake,
  properties: { ...snowflake.properties, url: byName(snowflake.properties.url) },
  spool: { dir: join(dir, 'snowflake') },
})
const standalone = []
for (let index = 0; index < 8; index++) {
  const spool = { dir: join(dir, `clickhouse${index}`) }
  standalone.push(await createClickHouseChannel({ ...clickhouse, url: byName(clickhouse.url), spool }))
}
const channels = [await client.getElasticChannel(), ...standalone]

for (let id = 0; id < 5; id++) {
  await Promise.all(channels.map((channel) => channel.appendRowToSpool({ id })))
  for (const channel of channels) channel.initiateFlush()
  while (!existsSync(process.env.DNS_STARTED)) await delay(2)
}
const direct = await createTableClient({ ...snowflake, tableName: 'DIRECT', compression: 'zstd' })
await (await direct.getElasticChannel()).appendRowWithWait({ id: 0 })
await direct.close()

process.send('done while the lookups wait')
await once(process, 'message')
await Promise.all([client, ...standalone].map((owner) => owner.close()))
