import assert from 'node:assert/strict'
import { test } from 'node:test'
import { connect, defineTable } from 'snowfeed'
import { startKafkaSink } from 'snowfeed/kafka'
import { MemoryCluster } from '../support/kafka.mjs'
import { samples } from '../support/metrics.mjs'
import { captureLogs, emulate, rejection, until } from '../support/setup.mjs'
import { startMember, TABLE, TOPIC } from './support.mjs'

test('a wrong option is refused by name, before the consumer is touched', async (t) => {
  const connection = connect({ properties: (await emulate(t)).properties })
  t.after(() => connection.close())
  const consumer = new MemoryCluster(TOPIC, 1).consumer()
  const Declared = defineTable('DB.PUBLIC.DECLARED', { ID: 'NUMBER' })
  const { channel: named } = await connection.openChannel(TABLE, { name: 'named' })
  const confluent = { subscribe() {}, run() {}, on() {}, describeGroup() {}, assignment() {} }
  const cases = [
    [{ consumer: undefined }, /consumer must be what kafka.consumer\(\) gives/],
    [{ consumer: confluent }, /consumer must be/],
    [{ name: ' ' }, /name must be a name/],
    [{ topics: [TOPIC] }, /topics must be an object/],
    [{ topics: {} }, /topics must be an object/],
    [{ topics: { 'orders.*': TABLE } }, /topics\["orders\.\*"\] is not a topic's name/],
    [{ topics: { orders: Promise.resolve() } }, /Did you await it/],
    [{ topics: { orders: named } }, /or an unordered channel/],
    [{ topics: { orders: 'ORDERS' } }, /Write the table as DB.SCHEMA.TABLE/],
    [{ connection: undefined }, /topics\["orders"\] is a table, so connection must be/],
    [{ toRow: 'json' }, /toRow must be a function/],
    [{ onBadMessage: true }, /onBadMessage must be a function/],
    [{ metadata: 'yes' }, /metadata must be true or false/],
    [{ metadata: true, topics: { orders: Declared } }, /needs the column RECORD_METADATA/],
    [{ metadata: true, topics: { orders: connection.table(Declared) } }, /needs the column RECORD_METADATA/],
  ]
  for (const [wrong, message] of cases) {
    const error = await rejection(
      startKafkaSink({ consumer, name: 'n', topics: { orders: TABLE }, connection, ...wrong }),
    )
    assert.match(error.message, message)
  }
  assert.equal((await rejection(startKafkaSink())).errorCode, 'ConfigError')
  assert.equal(consumer.memberId, null)
})

test('an unknown option is a warning, and a wrong argument to close leaves the sink running', async (t) => {
  const [logs, emulator, cluster] = [captureLogs(t), await emulate(t), new MemoryCluster(TOPIC, 1)]
  const { sink } = await startMember(t, emulator, cluster.consumer(), { fromBeginning: true })
  assert.match(logs[0].message, /Ignoring the unknown option "fromBeginning"/)
  assert.equal((await rejection(sink.close(5))).errorCode, 'InvalidArgument')
  cluster.produce(0, '{}')
  await until(() => emulator.rows(TABLE).length === 1)
})

test('names that differ only in case or punctuation get channels and metrics of their own', async (t) => {
  const emulator = await emulate(t)
  const pairs = [
    ['a_b', 'c'],
    ['a', 'b_c'],
    ['a', 'B.c'],
    ['a "quote", a \\ and a\nline} ❄', 'x'.repeat(249)],
  ]
  for (const [name, topic] of pairs) {
    const cluster = new MemoryCluster(topic, 1)
    cluster.produce(0, JSON.stringify({ name, topic }))
    await startMember(t, emulator, cluster.consumer(), { name })
  }
  await until(() => emulator.rows(TABLE).length === pairs.length)
  const channels = emulator.requests.filter(({ kind }) => kind === 'open').map(({ path }) => path.split('/').at(-1))
  assert.equal(new Set(channels).size, pairs.length)
  for (const channel of channels) assert.match(channel, /^[A-Z0-9_]{1,255}$/)
  for (const [sink, topic] of pairs) {
    const isIt = (each) => each.name === 'kafka_messages_total' && each.sink === sink && each.topic === topic
    assert.equal(samples().find(isIt).value, 1)
  }
})
