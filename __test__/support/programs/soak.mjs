// Sends batches of mixed sizes, and prints the resident size after each of so many rounds. Needs --expose-gc.
import { createTableClient } from 'snowfeed'
import { sensorRows } from '../../../examples/sensors/readings.mjs'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()
const rows = [...sensorRows(1, 12_000)]
const samples = []

for (let round = 0; round < Number(process.argv[2]); round++) {
  for (const size of [1, 3000, 17, 12_000, 250]) {
    await Promise.all(rows.slice(0, size).map((row) => channel.appendRowWithWait(row, row.EVENT_ID)))
  }
  await channel.appendRowsWithWait(rows.slice(0, 5000))
  await channel.appendRowWithWait({ [`key-${round}`]: 'x'.repeat(100_000 * (1 + (round % 15))) })
  globalThis.gc()
  samples.push(process.memoryUsage.rss())
}
await client.close()
console.log(JSON.stringify(samples))
