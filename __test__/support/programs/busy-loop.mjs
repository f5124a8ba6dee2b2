// Appends ten times its budget without ever letting the event loop turn.
import { createTableClient } from 'snowfeed'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()
const pad = 'x'.repeat(1000)
const deadline = performance.now() + 30_000

for (let id = 0; id < 10_000; ) {
  try {
    await channel.appendRow({ id, pad })
    id++
  } catch (error) {
    if (error.errorCode !== 'ReceiverSaturated' || performance.now() > deadline) throw error
  }
}
await client.close()
