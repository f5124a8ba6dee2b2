// Appends a row, tells its parent, and at the parent's word is left with nothing to do but an open client.
import { once } from 'node:events'
import { createTableClient } from 'snowfeed'

const options = JSON.parse(process.env.CLIENT_OPTIONS)
const clients = [await createTableClient(options), await createTableClient(options)]
await (await clients[0].getElasticChannel()).appendRowWithWait({ id: 1 })
process.send('appended')
await once(process, 'message')
process.disconnect()
