// Gives each row a separate copy of one large string as its token, in an outage, and prints what the heap then held.
import { createTableClient, setLogger } from 'snowfeed'

setLogger(() => {})
const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()
const payload = Buffer.alloc(100_000, 'a')
for (let id = 0; id < 2000; id++) channel.appendRow({ id }, { text: payload.toString() })
globalThis.gc()
console.log(process.memoryUsage().heapUsed)
await client.close({ waitForFlush: false })
