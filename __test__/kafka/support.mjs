import { connect } from 'snowfeed'
import { startKafkaSink } from 'snowfeed/kafka'
import { MemoryCluster } from '../support/kafka.mjs'
import { range } from '../support/setup.mjs'

export const [TOPIC, TABLE] = ['orders', 'DB.PUBLIC.ORDERS']

export const ownChannel = (append) => ({ appendJsonWithWait: append, appendRowsWithWait: append, initiateFlush() {} })
/** It answers an append only when the test does, through the entry that it adds to `answers`. */
export const heldChannel = (answers) =>
  ownChannel((json) => new Promise((resolve, reject) => answers.push({ json, resolve, reject })))
export const busy = () => Object.assign(new Error('Busy.'), { retryable: true })

/** One partition, with the values `{"id":0}` and so on. */
export function clusterOf(messages) {
  const cluster = new MemoryCluster(TOPIC, 1)
  for (const id of range(messages)) cluster.produce(0, JSON.stringify({ id }))
  return cluster
}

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
