// Lands one row, and ends.
import { createTableClient } from 'snowfeed'

const client = await createTableClient(JSON.parse(process.env.CLIENT_OPTIONS))
await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
await client.close()
