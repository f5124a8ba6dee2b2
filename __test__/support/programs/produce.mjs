// Appends as many sensor rows as its argument says, one promise each, and prints how many promises resolved.
import { createTableClient } from 'snowfeed'
import { sensorRows } from '../../../examples/sensors/readings.mjs'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()
let resolved = 0
const count = () => resolved++

for (const row of sensorRows(1, Number(process.argv[2]))) {
  for (;;) {
    try {
      channel.appendRowWithWait(row, row.EVENT_ID).then(count)
      break
    } catch (error) {
      if (error.errorCode !== 'ReceiverSaturated') throw error
      await channel.waitForCapacity()
    }
  }
}
await client.close()
console.log(resolved)
