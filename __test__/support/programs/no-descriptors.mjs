// Spools rows while the process has no file descriptor left, as a server under overload may not.
import { closeSync, openSync } from 'node:fs'
import { createTableClient } from 'snowfeed'
import { bulky } from '../spool.mjs'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const channel = await client.getElasticChannel()
await channel.appendRowWithWait({ id: 0 })

const taken = []
try {
  for (;;) taken.push(openSync('/dev/null'))
} catch (error) {
  if (error.code !== 'EMFILE') throw error
}
// These fill several segments.
for (let id = 1; id < 40; id++) await channel.appendRowToSpool(bulky(id, 30_000))
for (const descriptor of taken) closeSync(descriptor)
await client.close()
