// Many clients at the default budget wait for capacity at once in an outage, and then append. It prints what they held.
import { createTableClient, setLogger } from 'snowfeed'

setLogger(() => {})
const open = () => createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const clients = await Promise.all(Array.from({ length: 20 }, open))
const channels = await Promise.all(clients.map((client) => client.getElasticChannel()))
// Room that they are promised and do not use leaves some for an append that has not waited.
const idle = channels.slice(1).map((channel) => channel.waitForCapacity())
channels[0].appendRow({ text: 'x'.repeat(1.5e6) })
await Promise.all(idle)

const row = { text: 'x'.repeat(3e6) }
await Promise.allSettled(
  channels.map((channel) => channel.waitForCapacity({ timeoutMs: 3000 }).then(() => channel.appendRow(row))),
)
console.log(clients.reduce((sum, client) => sum + client.getStats().bufferedBytes, 0))
for (const client of clients) await client.close({ waitForFlush: false })
