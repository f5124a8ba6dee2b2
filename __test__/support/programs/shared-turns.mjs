// Many clients at the default budget wait and append as fast as they can. It prints how many rows each got in.
import { createTableClient } from 'snowfeed'

const open = () => createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const clients = await Promise.all(Array.from({ length: 30 }, open))
const channels = await Promise.all(clients.map((client) => client.getElasticChannel()))
const row = { text: 'x'.repeat(700_000) }
for (const channel of channels) await channel.appendRowWithWait(row)

const counts = channels.map(() => 0)
let rowsLeft = 1200
async function produce(channel, index) {
  while (rowsLeft > 0) {
    await channel.waitForCapacity()
    channel.appendRow(row)
    if (rowsLeft-- > 0) counts[index]++
  }
}
await Promise.all([...channels.map(produce), ...channels.map(produce)])
console.log(JSON.stringify(counts))
for (const client of clients) await client.close()
