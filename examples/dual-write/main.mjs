// Writes every reading to ClickHouse, and the hot ones to Snowflake too. See docs/clickhouse.md.
//   curl http://localhost:8123 --data-binary @examples/dual-write/table.sql
//   CLICKHOUSE_URL=http://localhost:8123 node examples/dual-write/main.mjs
// Snowflake is a local emulator, unless SNOWFLAKE_PROFILE names a profile.json.
import { connect, fanOut } from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { startEmulator } from 'snowfeed/emulator'
import { sensorRows } from '../sensors/readings.mjs'

const { CLICKHOUSE_URL, CLICKHOUSE_USER, CLICKHOUSE_PASSWORD, SNOWFLAKE_PROFILE } = process.env
if (!CLICKHOUSE_URL) {
  console.error('Set CLICKHOUSE_URL, such as http://localhost:8123, and create the table in table.sql there.')
  process.exit(2)
}

const tableName = 'SENSOR_READINGS'
const emulator = SNOWFLAKE_PROFILE ? undefined : await startEmulator()
// Without `properties`, a connection takes its settings from the environment.
const snowflake = connect({
  dbName: process.env.SNOWFLAKE_DATABASE || 'SNOWFEED',
  schemaName: process.env.SNOWFLAKE_SCHEMA || 'PUBLIC',
  properties: emulator?.properties,
})
// A wrong key should stop the program before ClickHouse has any of the rows.
await snowflake.ready()
const clickhouse = await createClickHouseChannel({
  url: CLICKHOUSE_URL,
  database: 'default',
  table: tableName,
  username: CLICKHOUSE_USER,
  password: CLICKHOUSE_PASSWORD,
})

const isHot = (row) => row.TEMPERATURE > 80
const both = fanOut(
  { snowflake: snowflake.table(tableName), clickhouse },
  { route: (row) => (isHot(row) ? ['snowflake', 'clickhouse'] : ['clickhouse']) },
)

try {
  const rows = [...sensorRows(Date.now(), 10_000)]
  await both.appendAll(rows)
  console.log(`${rows.length} readings are in ClickHouse, and the ${rows.filter(isHot).length} hot ones in Snowflake.`)
  if (emulator) console.log(`The emulator holds ${emulator.rows(tableName).length} rows.`)
} catch (error) {
  if (error.errorCode !== 'FanOutError') throw error
  for (const [name, failure] of Object.entries(error.legs))
    console.error(`${name}: ${failure?.message ?? 'acknowledged'}`)
  process.exitCode = 1
} finally {
  await both.close()
  await snowflake.close()
  await emulator?.close()
}
