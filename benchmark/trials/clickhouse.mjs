// Producer CPU per row into a real ClickHouse. Both contestants send the same rows, in the same batches, compressed.
import { createRequire } from 'node:module'
import zlib from 'node:zlib'
import { PREFIX, startClickHouse } from '../../__test__/peers/clickhouse-server.mjs'
import { buildPool } from '../shapes.mjs'

const CONTESTANTS = {
  async snowfeed(url) {
    const { createClickHouseChannel } = await import('snowfeed/clickhouse')
    const channel = await createClickHouseChannel({ url, database: 'db', table: 'readings' })
    return (rows) => {
      channel.appendRows(rows)
      return channel.waitForFlush()
    }
  },
  official(url, isTuned) {
    const { createClient } = createRequire(PREFIX)('@clickhouse/client')
    const client = createClient({
      url,
      database: 'db',
      compression: { request: isTuned ? { codec: zlib.createZstdCompress ? 'zstd' : 'gzip', level: 1 } : true },
      clickhouse_settings: { async_insert: 0, date_time_input_format: 'best_effort' },
    })
    return (values) => client.insert({ table: 'readings', values, format: 'JSONEachRow' })
  },
}

export default async function clickhouse({ contestant, isTuned, batchRows, batches, ...options }) {
  const { url, query } = await startClickHouse({ after: (cleanUp) => process.on('exit', cleanUp) })
  await query(`CREATE TABLE db.readings (
    EVENT_ID String, DEVICE_ID String, DEVICE_TYPE String, FACILITY_ID String, READING_TS DateTime64(3),
    TEMPERATURE Float64, HUMIDITY Float64, PRESSURE Float64, VIBRATION Float64, BATTERY_PCT Float64, METADATA String
  ) ENGINE = MergeTree ORDER BY READING_TS`)
  const pool = buildPool('sensor', options)
  const insert = await CONTESTANTS[contestant](url, isTuned)
  const insertBatches = async (count) => {
    for (let batch = 0; batch < count; batch++) await insert(Array.from({ length: batchRows }, pool.next))
  }

  const warmUpBatches = Math.ceil(batches / 5)
  await insertBatches(warmUpBatches)
  const start = process.cpuUsage()
  await insertBatches(batches)
  const { user, system } = process.cpuUsage(start)

  const [{ stored }] = await query('SELECT count() AS stored FROM db.readings')
  if (Number(stored) !== (warmUpBatches + batches) * batchRows) throw new Error(`ClickHouse holds ${stored} rows.`)
  return { cpuUsPerRow: (user + system) / (batches * batchRows) }
}
