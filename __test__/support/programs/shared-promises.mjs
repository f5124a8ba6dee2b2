// Clients at the default budget are promised room and do not use it. It prints what another client could then do.
import { createTableClient } from 'snowfeed'

const open = () => createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const clients = await Promise.all(Array.from({ length: 4 }, open))
const [other, ...waiting] = await Promise.all(clients.map((client) => client.getElasticChannel()))
const [appendBytes, waitsEach] = process.argv.slice(2).map(Number)
const rowsOf = (bytes) => Array.from({ length: bytes / 100_000 }, () => ({ text: 'x'.repeat(100_000) }))
await other.appendRowWithWait({ id: 0 })
for (const channel of waiting) await channel.appendRowsWithWait(rowsOf(appendBytes))

// No timer runs from here on, so no promised room is given back.
const waits = waiting.flatMap((channel) => Array.from({ length: waitsEach }, () => channel.waitForCapacity()))
const served = other.waitForCapacity().then(() => true)
const isServed = await Promise.race([served, new Promise((resolve) => process.nextTick(resolve, false))])
other.appendRows(rowsOf(1e6))
console.log(isServed)
await Promise.all([served, ...waits])
for (const client of clients) await client.close()
