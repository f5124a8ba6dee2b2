// Keeps one client, and appends each row that its parent sends, to an Elastic and to a Named channel.
import { createTableClient } from 'snowfeed'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
const elastic = await client.getElasticChannel()
const { channel: named } = await client.openChannel({ name: 'ORDERS' })

process.on('message', async ({ id, to }) => {
  await (to === 'named' ? named : elastic).appendRowWithWait({ id }, String(id))
  process.send(id)
})
process.send('ready')
