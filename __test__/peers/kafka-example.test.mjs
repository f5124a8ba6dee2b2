// The example and the manual's program, each in a project that has installed snowfeed and a Kafka client.
import assert from 'node:assert/strict'
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { runScript } from '../support/child.mjs'
import { emulate, range, temporaryDirectory, until } from '../support/setup.mjs'
import { ROOT, snippetOf } from '../support/snippets.mjs'
import { reasonToSkip, startClickHouse } from './clickhouse-server.mjs'
import { PEERS } from './installed.mjs'
import { administer, reasonToSkipKafka, startBroker } from './kafka-broker.mjs'

const order = (id) => ({ ORDER_ID: String(id), AMOUNT: 9.5, PLACED_AT: '2026-01-02T03:04:05Z' })
const idsOf = (rows) => rows.map(({ ORDER_ID }) => Number(ORDER_ID)).sort((a, b) => a - b)

async function startProject(t) {
  const [{ address }, emulator, dir] = [await startBroker(t), await emulate(t), temporaryDirectory(t)]
  const kafka = await administer(address)
  t.after(kafka.end)
  await kafka.createTopic('orders', 3)
  mkdirSync(join(dir, 'node_modules'))
  symlinkSync(ROOT, join(dir, 'node_modules/snowfeed'))
  for (const name of ['kafkajs', '@platformatic']) {
    symlinkSync(join(PEERS, 'kafka-clients/node_modules', name), join(dir, 'node_modules', name))
  }
  writeFileSync(join(dir, 'profile.json'), JSON.stringify(emulator.properties))
  let produced = 0
  return {
    address,
    emulator,
    kafka,
    async produce(count) {
      const messages = range(count).map((index) => ({ value: JSON.stringify(order(produced + index)) }))
      produced += count
      await kafka.produce('orders', messages)
    },
    run(code, env) {
      writeFileSync(join(dir, 'main.mjs'), code)
      return runScript(t, join(dir, 'main.mjs'), { env: { SNOWFLAKE_PROFILE: join(dir, 'profile.json'), ...env } })
    },
  }
}

async function stop({ child, exited }) {
  child.kill('SIGTERM')
  const { code, stderr } = await exited
  assert.equal(code, 0, stderr)
  return stderr
}

describe('whole programs', { concurrency: true, skip: reasonToSkipKafka() }, () => {
  test('the example fills both stores, and each catches up after its outage', { skip: reasonToSkip() }, async (t) => {
    const [{ address, emulator, kafka, produce, run }, clickhouse] = await Promise.all([
      startProject(t),
      startClickHouse(t),
    ])
    const read = (name) => readFileSync(join(ROOT, 'examples/kafka', name), 'utf8')
    await clickhouse.query(read('table.sql'))
    const example = run(read('main.mjs'), { KAFKA_BROKERS: address, CLICKHOUSE_URL: clickhouse.url })
    const inSnowflake = () => idsOf(emulator.rows('ORDERS'))
    const inClickHouse = async () => idsOf(await clickhouse.query('SELECT ORDER_ID FROM default.ORDERS FINAL'))
    const has = (store, count) => until(async () => (await store()).length >= count)
    const committedBy = async (group) =>
      (await kafka.groupOffsets(group, 'orders')).reduce((a, b) => a + Math.max(b, 0), 0)

    await produce(100)
    await Promise.all([has(inSnowflake, 100), has(inClickHouse, 100)])
    await until(async () => (await committedBy('orders-clickhouse')) === 100)

    await clickhouse.kill()
    await produce(100)
    await until(async () => (await committedBy('orders-snowflake')) === 200)
    assert.equal(await committedBy('orders-clickhouse'), 100)
    await clickhouse.start()
    await has(inClickHouse, 200)

    const endOutage = emulator.fault({ on: 'all', status: 503, times: Infinity })
    await produce(100)
    await kafka.produce('orders', [{ value: 'not JSON' }])
    await until(async () => (await committedBy('orders-clickhouse')) === 301)
    assert.equal(inSnowflake().length, 200)
    endOutage()
    await has(inSnowflake, 300)

    assert.match(await stop(example), /orders-clickhouse: The message at topic orders, partition \d, offset \d+ is bad/)
    assert.deepEqual([inSnowflake(), await inClickHouse()], [range(300), range(300)])
    assert.equal(await committedBy('orders-snowflake'), 301)
  })

  for (const client of ['kafkajs', '@platformatic/kafka']) {
    test(`the manual's program lands its rows with ${client}, and ends on SIGTERM`, async (t) => {
      const { address, emulator, produce, run } = await startProject(t)
      let code = snippetOf('docs/kafka.md', 'startKafkaSink({')
      if (client !== 'kafkajs') {
        const withoutKafkaJs = code.replace(/^.*(kafkajs|new Kafka\().*\n/gm, '')
        code = snippetOf('docs/kafka.md', client) + withoutKafkaJs
      }
      const program = run(code.replace('localhost:9092', address))
      await produce(10)
      await until(() => emulator.rows('ORDERS').length === 10)
      await stop(program)
      assert.deepEqual(idsOf(emulator.rows('ORDERS')), range(10))
    })
  }
})
