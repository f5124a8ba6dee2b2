// One member of a group. It tells its parent of each assignment, and closes when it is told to.
import { connect } from 'snowfeed'
import { startKafkaSink } from 'snowfeed/kafka'
import { joinsOf, newConsumer } from './kafka-broker.mjs'

const { client, address, topic, table, properties } = JSON.parse(process.env.MEMBER)
const consumer = await newConsumer(client, address, topic)
joinsOf(consumer, (join) => {
  const partitions = join.payload?.memberAssignment[topic] ?? join.assignments?.[0]?.partitions ?? []
  process.send({ partitions })
})
const connection = connect({ properties })
const sink = await startKafkaSink({ consumer, name: 'sink', topics: { [topic]: table }, connection })
process.once('message', () => sink.close())
await sink.done
await connection.close()
process.disconnect()
