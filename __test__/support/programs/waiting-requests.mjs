// Prints the megabytes that a collector holds for 200 large requests whose rows are not yet safe.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { setLogger } from 'snowfeed'
import { createCollector } from 'snowfeed/collector'

setLogger(() => {})
let onAppend
const channel = { appendRowsWithWait: () => new Promise(() => onAppend()) }
const server = createServer(createCollector({ channel, writeKeys: { web: 'key' } }).handle).listen(0, '127.0.0.1')
await once(server, 'listening')

const good = { type: 'page', userId: 'u1' }
const plain = Buffer.from(JSON.stringify({ writeKey: 'key', batch: [good, { messageId: 'x'.repeat(1e6) }] }))
const bodies = [plain, gzipSync(plain)]

async function heldBytes() {
  // Buffers are freed a turn after their collection.
  for (let round = 0; round < 3; round++) await nextTurn(gc())
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

const before = await heldBytes()
for (let index = 0; index < 200; index++) {
  const body = bodies[index % 2]
  const socket = connect(server.address().port, '127.0.0.1')
  socket.write(`POST /v1/batch HTTP/1.1\r\nhost: x\r\ncontent-length: ${body.length}\r\n\r\n`)
  socket.write(body)
  await new Promise((resolve) => {
    onAppend = resolve
  })
}
console.log(Math.round(((await heldBytes()) - before) / 1e6))
process.exit()
