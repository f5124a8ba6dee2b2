// Spools rows while the process has no file descriptor left, as a server under overload may not.
import { closeSync, openSync } from 'node:fs'
import { connect, createTableClient } from 'snowfeed'
import { bulky } from '../spool.mjs'

const { tableName, ...options } = JSON.parse(process.env.CLIENT_OPTIONS)
const isConnection = process.argv[2] === 'connection'
const owner = isConnection ? connect(options) : await createTableClient({ ...options, tableName })
const channel = isConnection ? owner.table(tableName) : await owner.getElasticChannel()
await owner.waitForFlush()

const taken = []
try {
  for (;;) taken.push(openSync('/dev/null'))
} catch (error) {
  if (error.code !== 'EMFILE') throw error
}
// These fill several segments.
for (let id = 0; id < 40; id++) {
  await channel.appendRowToSpool(bulky(id, 30_000))
  // A flush looks at the other owners' locks.
  if (id % 10 === 0) await owner.waitForFlush(0).catch(() => {})
}
for (const descriptor of taken) closeSync(descriptor)
await owner.close()
