// Fills a Named channel whose rows are accepted and never commit, and prints how much memory that took.
import { randomBytes, randomUUID } from 'node:crypto'
import { createTableClient, setLogger } from 'snowfeed'

setLogger(() => {})
const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const { channel } = await client.openChannel({ name: 'ORDERS' })
const smallRows = () => Array.from({ length: 1000 }, () => ({ id: Math.floor(Math.random() * 1e6) }))
const append = {
  batches: (call) => channel.appendRows(smallRows(), String(call), String(call)),
  offsets: (id) => channel.appendRow({ id }, randomBytes(500).toString('hex')),
  waited: (id) => channel.appendRowWithWait({ id }, randomUUID()).catch(() => {}),
}[process.argv[2]]

const baselineBytes = process.memoryUsage.rss()
let [calls, peakBytes] = [0, 0]
// An accepted batch is charged at its compressed size, which makes room for more.
for (let before = -1; calls > before; await channel.waitForFlush()) {
  before = calls
  try {
    for (; ; calls++) append(calls)
  } catch (error) {
    if (error.errorCode !== 'ReceiverSaturated') throw error
  }
  peakBytes = Math.max(peakBytes, process.memoryUsage.rss())
}
console.log(peakBytes - baselineBytes)
await client.close({ waitForFlush: false })
