import { createTableClient } from 'snowfeed'

const client = await createTableClient({ ...JSON.parse(process.env.CLIENT_OPTIONS), requestTimeoutMs: Infinity })
await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
