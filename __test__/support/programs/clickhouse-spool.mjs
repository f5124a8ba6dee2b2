// Spools numbered rows for ClickHouse, ten to a sync, tells its parent, and stays until it is killed.
import { createClickHouseChannel } from 'snowfeed/clickhouse'

const channel = await createClickHouseChannel(JSON.parse(process.env.CLIENT_OPTIONS))
const count = Number(process.argv[2])
for (let id = 0; id < count; id++) {
  const synced = channel.appendRowToSpool({ id })
  if (id % 10 === 9 || id === count - 1) await synced
}
channel.initiateFlush()
process.on('message', () => {})
process.send('spooled')
