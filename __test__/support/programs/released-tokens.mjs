// Prints by how much the heap has grown while a token of 50 MB is pending, and once it has no reason to be held.
import { setImmediate as nextTurn } from 'node:timers/promises'
import { createTableClient, setLogger } from 'snowfeed'

setLogger(() => {})
const options = { ...JSON.parse(process.env.CLIENT_OPTIONS), maxBufferedBytes: 2 ** 20 }
const largeToken = () => ({ text: JSON.parse(`"${'a'.repeat(50e6)}"`) })

async function heapBytes() {
  await nextTurn()
  globalThis.gc()
  return process.memoryUsage().heapUsed
}

const client = await createTableClient(options)
const channel = await client.getElasticChannel()
const before = await heapBytes()
const append = (row) => channel.appendRow(row, largeToken())
const growth = {}

channel.appendRow({ text: 'x'.repeat(500_000) })
try {
  append({ text: 'x'.repeat(400_000) })
} catch {
  growth.refused = (await heapBytes()) - before
}
append({})
growth.pending = (await heapBytes()) - before
await client.close({ waitForFlush: false }).catch(() => {})
growth.closed = (await heapBytes()) - before
console.log(JSON.stringify(growth))
