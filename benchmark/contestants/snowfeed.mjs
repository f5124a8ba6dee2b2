import { createTableClient, defineTable, connect as openConnection } from 'snowfeed'

const SENSOR_COLUMNS = {
  EVENT_ID: 'VARCHAR(36) NOT NULL',
  DEVICE_ID: 'VARCHAR NOT NULL',
  DEVICE_TYPE: 'VARCHAR',
  FACILITY_ID: 'VARCHAR',
  READING_TS: 'TIMESTAMP_NTZ NOT NULL',
  TEMPERATURE: 'FLOAT',
  HUMIDITY: 'FLOAT',
  PRESSURE: 'NUMBER(6,2)',
  VIBRATION: 'FLOAT',
  BATTERY_PCT: 'NUMBER(5,2)',
  METADATA: 'VARIANT',
}

export const sensorTable = (name, isDeclared) => (isDeclared ? defineTable(name, SENSOR_COLUMNS) : name)

/** A client with every default, apart from `tuning`. */
export function openClient({ properties, caFile }, tuning) {
  if (caFile) process.env.SSL_CERT_FILE = caFile
  return createTableClient({ dbName: 'DB', schemaName: 'PUBLIC', tableName: 'EVENTS', properties, ...tuning })
}

export async function connect(server) {
  const client = await openClient(server)
  const channel = await client.getElasticChannel()
  return {
    append: (row) => channel.appendRowWithWait(row),
    flush: () => channel.initiateFlush(),
    close: () => client.close(),
  }
}

/** Rows go to `tableCount` tables in turn, or to the Named channel `channelName`. */
export async function connectForServer(
  { properties },
  { tableCount = 1, spool, channelName, withWait, isDeclared } = {},
) {
  const connection = openConnection({ dbName: 'DB', schemaName: 'PUBLIC', properties, spool })
  const waitForFlush = () => connection.waitForFlush()
  let rows = 0
  if (channelName) {
    const { channel } = await connection.openChannel('EVENTS', { name: channelName })
    // The connection's flush waits for the commit. The channel's would leave the rows in the buffer.
    return { append: (row) => channel.appendRow(row, String(++rows)), waitForFlush }
  }
  const channels = Array.from({ length: tableCount }, (_, index) =>
    connection.table(sensorTable(`EVENTS_${index}`, isDeclared)),
  )
  const onAcknowledged = () => {}
  const append = withWait
    ? (row) => channels[rows++ % tableCount].appendRowWithWait(row).then(onAcknowledged)
    : (row) => channels[rows++ % tableCount].appendRow(row)
  return { append, waitForFlush }
}
