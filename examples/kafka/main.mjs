// Reads one topic into Snowflake, exactly once, and into ClickHouse, at least once. See docs/kafka.md.
// Each store has a consumer group of its own, so one's outage does not hold up the other.
//
//   npm install --no-save kafkajs
//   curl http://localhost:8123 --data-binary @examples/kafka/table.sql
//   KAFKA_BROKERS=localhost:9092 CLICKHOUSE_URL=http://localhost:8123 SNOWFLAKE_PROFILE=profile.json node examples/kafka/main.mjs
import { Kafka, logLevel } from 'kafkajs'
import { connect } from 'snowfeed'
import { createClickHouseChannel } from 'snowfeed/clickhouse'
import { startKafkaSink } from 'snowfeed/kafka'

const { KAFKA_BROKERS, KAFKA_TOPIC = 'orders', CLICKHOUSE_URL, CLICKHOUSE_USER, CLICKHOUSE_PASSWORD } = process.env
if (!KAFKA_BROKERS || !CLICKHOUSE_URL) {
  console.error('Set KAFKA_BROKERS, such as localhost:9092, and CLICKHOUSE_URL, such as http://localhost:8123.')
  process.exit(2)
}

const kafka = new Kafka({ brokers: KAFKA_BROKERS.split(','), logLevel: logLevel.WARN })
const snowflake = connect({
  dbName: process.env.SNOWFLAKE_DATABASE || 'SNOWFEED',
  schemaName: process.env.SNOWFLAKE_SCHEMA || 'PUBLIC',
})
const clickhouse = await createClickHouseChannel({
  url: CLICKHOUSE_URL,
  database: 'default',
  table: 'ORDERS',
  username: CLICKHOUSE_USER,
  password: CLICKHOUSE_PASSWORD,
})

const sinkTo = (name, target) =>
  startKafkaSink({
    consumer: kafka.consumer({ groupId: name }),
    name,
    topics: { [KAFKA_TOPIC]: target },
    connection: snowflake,
    // The error names the message's place, where it can be read for as long as Kafka keeps it.
    onBadMessage: (error) => console.error(`${name}: ${error.message}`),
  })

const sinks = await Promise.all([sinkTo('orders-snowflake', 'ORDERS'), sinkTo('orders-clickhouse', clickhouse)])
console.log(`Reading ${KAFKA_TOPIC}. Stop with Ctrl+C.`)

const closeAll = () => Promise.allSettled(sinks.map((sink) => sink.close()))
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, closeAll)

try {
  await Promise.all(sinks.map((sink) => sink.done))
} finally {
  await closeAll()
  // Kafka still has whatever these have not stored.
  await Promise.all([clickhouse.close({ waitForFlush: false }), snowflake.close({ waitForFlush: false })])
}
