import { connect } from 'snowfeed'
import { startKafkaSink } from 'snowfeed/kafka'

export const [TOPIC, TABLE] = ['orders', 'DB.PUBLIC.ORDERS']

/** A connection and a sink on it, which end with the test. `target` takes the connection. */
export async function startMember(t, emulator, consumer, { tuning, target = () => TABLE, ...options } = {}) {
  const connection = connect({ properties: emulator.properties, ...tuning })
  const topics = { [consumer.cluster.topic]: target(connection) }
  const sink = await startKafkaSink({ consumer, name: 'sink', topics, connection, ...options })
  t.after(async () => {
    await sink.close({ waitForFlush: false }).catch(() => {})
    await connection.close({ waitForFlush: false }).catch(() => {})
  })
  return { sink, connection, consumer }
}
