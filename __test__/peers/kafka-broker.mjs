// A real broker on loopback, and the two clients, from scripts/peers/kafka.sh.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { freePort } from './free-port.mjs'
import { loadPeer, PEERS } from './installed.mjs'

export const CLIENTS = process.env.KAFKA_CLIENTS?.split(',') ?? ['kafkajs', 'platformatic']
export const SESSION_MS = 6000

export const isKafkaInstalled = () =>
  ['nisshi', 'kafka-clients'].every((peer) => existsSync(join(PEERS, peer, 'installed')))

/** For a test's `skip` option. Throws if CI left out the install. */
export function reasonToSkipKafka() {
  if (isKafkaInstalled()) return false
  const reason = 'The Kafka broker is not installed: run scripts/peers.sh'
  if (process.platform === 'linux' && process.env.CI === 'true') throw new Error(reason)
  return reason
}

export function kafkaJs(address) {
  const { Kafka, logLevel } = loadPeer('kafka-clients', 'kafkajs')
  return new Kafka({ brokers: [address], logLevel: logLevel.NOTHING })
}

/** Sessions and heartbeats are as short as Kafka allows, so that rebalances are quick. */
export async function newConsumer(client, address, groupId, options = {}) {
  const timing = { groupId, sessionTimeout: SESSION_MS, rebalanceTimeout: 2 * SESSION_MS, heartbeatInterval: 500 }
  if (client === 'kafkajs') {
    return kafkaJs(address).consumer({ ...timing, maxWaitTimeInMs: 500, allowAutoTopicCreation: false, ...options })
  }
  // Version 2 needs Node 22, and is installed under another name.
  const name = client === 'platformatic' ? '@platformatic/kafka' : client
  const { Consumer } = await import(pathToFileURL(join(PEERS, 'kafka-clients/node_modules', name, 'dist/index.js')))
  return new Consumer({ ...timing, clientId: 'test', bootstrapBrokers: [address], ...options })
}

async function isListening(port) {
  const socket = connect(port, '127.0.0.1')
  return once(socket, 'connect').then(
    () => socket.destroy(),
    () => false,
  )
}

/** Starts an empty broker. With `advertisedPort`, it tells clients to come through whatever listens there. */
export async function startBroker(t, { advertisedPort } = {}) {
  const port = await freePort()
  const address = `127.0.0.1:${advertisedPort ?? port}`
  const urls = ['--listener-url', `tcp://127.0.0.1:${port}`, '--advertised-listener-url', `tcp://${address}`]
  const args = ['broker', '--silent', '--group-initial-rebalance-delay', '0s', ...urls]
  const child = spawn(join(PEERS, 'nisshi/bin/nisshi'), args, { stdio: 'ignore', env: {} })
  // Synchronous, so that it can also run as a process exits.
  const kill = () => child.kill('SIGKILL')
  process.on('exit', kill)
  t.after(() => process.off('exit', kill) && kill())
  const deadline = performance.now() + 60_000
  while (!(await isListening(port))) {
    if (child.exitCode !== null || performance.now() > deadline) throw new Error('The broker did not start.')
    await delay(20)
  }
  return { address, port }
}

/** What a test does to a broker from outside. `end` disconnects. */
export async function administer(address) {
  const kafka = kafkaJs(address)
  const { Partitioners } = loadPeer('kafka-clients', 'kafkajs')
  const [admin, producer] = [kafka.admin(), kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner })]
  await Promise.all([admin.connect(), producer.connect()])
  const byPartition = (partitions) => partitions.toSorted((a, b) => a.partition - b.partition)
  return {
    kafka,
    admin,
    createTopic: (topic, numPartitions = 1) => admin.createTopics({ topics: [{ topic, numPartitions }] }),
    deleteTopic: (topic) => admin.deleteTopics({ topics: [topic] }),
    produce: (topic, messages, options) => producer.send({ topic, messages, ...options }),
    /** As retention does. */
    async deleteBefore(topic, offset) {
      // KafkaJS deletes only from a topic that it has looked up.
      await admin.fetchTopicOffsets(topic)
      await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(offset) }] })
    },
    async groupOffsets(groupId, topic) {
      const [{ partitions }] = await admin.fetchOffsets({ groupId, topics: [topic] })
      return byPartition(partitions).map(({ offset }) => Number(offset))
    },
    end: () => Promise.allSettled([admin.disconnect(), producer.disconnect()]),
  }
}

function eventsOf(consumer, kafkaJsName, platformaticName, listener) {
  const events = []
  consumer.on(consumer.events?.[kafkaJsName] ?? platformaticName, (event) => events.push(event) && listener?.(event))
  return events
}

/** Both give an array that grows. */
export const joinsOf = (consumer, listener) => eventsOf(consumer, 'GROUP_JOIN', 'consumer:group:join', listener)
export const heartbeatsOf = (consumer) => eventsOf(consumer, 'HEARTBEAT', 'consumer:heartbeat:end')
