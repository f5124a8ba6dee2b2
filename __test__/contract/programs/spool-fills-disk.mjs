// Spools rows until the disk is full, waits for the outage to end, and prints the ids of the rows that it spools then.
import { randomBytes } from 'node:crypto'
import { subscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { describeError, openChannel, takeRestOfDisk } from './common.mjs'

const WAIT = { timeoutMs: 30_000 }
const bulky = (id) => ({ id, pad: randomBytes(20_000).toString('base64') })

let { channel, close } = await openChannel()
let synced = 0
let refusal
try {
  for (; synced < 1000; synced++) await channel.appendRowToSpool(bulky(synced))
} catch (error) {
  refusal = describeError(error)
}
takeRestOfDisk()
if (process.argv[2] === 'restart') {
  await close({ waitForFlush: false })
  ;({ channel, close } = await openChannel())
}
process.send({ synced, refusal })
await once(process, 'message')

await channel.waitForFlush(WAIT)
const later = Array.from({ length: 20 }, (_, index) => 5000 + index)
for (const id of later) await channel.appendRowToSpool(bulky(id))
await close(WAIT)
// A row that stayed on disk after its delivery would be sent again now.
let replayed = 0
subscribe('snowfeed:request', ({ rows }) => {
  replayed += rows
})
await (await openChannel()).close(WAIT)
console.log(JSON.stringify({ later, replayed }))
