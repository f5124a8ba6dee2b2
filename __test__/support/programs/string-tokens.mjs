// Appends rows with large strings in their tokens, in an outage, and prints by how much each kind made the heap grow.
import { createTableClient, setLogger } from 'snowfeed'

setLogger(() => {})
const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()
const payload = Buffer.alloc(100_000, 'a')
// The file stays in memory, so a copy of its slice would show.
globalThis.file = JSON.parse(`" ${'b'.repeat(50e6)}"`)
const text = globalThis.file.trim()
const tokens = {
  copyInObject: () => ({ text: payload.toString() }),
  copy: () => payload.toString(),
  sharedSlice: (id) => ({ text, id }),
}

function heapBytes() {
  globalThis.gc()
  return process.memoryUsage().heapUsed
}

const growth = {}
for (const [kind, tokenOf] of Object.entries(tokens)) {
  const before = heapBytes()
  for (let id = 0; id < 2000; id++) channel.appendRow({ id }, tokenOf(id))
  growth[kind] = heapBytes() - before
}
console.log(JSON.stringify(growth))
await client.close({ waitForFlush: false })
