// Three processes share twelve partitions through every kind of fault, while messages keep coming.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { runScript } from '../support/child.mjs'
import { emulate, range, until } from '../support/setup.mjs'
import { administer, CLIENTS, reasonToSkipKafka, startBroker } from './kafka-broker.mjs'

const [PARTITIONS, TOPIC, TABLE] = [12, 'orders', 'DB.PUBLIC.ORDERS']
/** An open may arrive before the message about its assignment does. */
const IPC_DELAY_MS = 100
const partitionOf = ({ path }) => Number(/_(\d+)(?:\/rows)?$/.exec(path)?.[1])

/** Sends a few messages to every partition, and a tombstone now and then, until it is stopped. */
function keepProducing(kafka) {
  const producer = { rows: 0, offsets: 0, isStopped: false }
  producer.ended = (async () => {
    for (let round = 0; !producer.isStopped; round++) {
      const values = [...range(3).map((index) => ({ n: producer.rows + index })), ...(round % 5 ? [] : [null])]
      const messagesOf = (partition) =>
        values.map((value) => ({ partition, key: 'k', value: value && JSON.stringify({ partition, ...value }) }))
      await kafka.produce(TOPIC, range(PARTITIONS).flatMap(messagesOf))
      producer.rows += 3
      producer.offsets += values.length
      await delay(100)
    }
  })()
  return producer
}

class Group {
  members = []
  /** Each time that a partition was given to a member. */
  assignments = []

  constructor(t, emulator, settings) {
    Object.assign(this, { t, emulator, settings })
  }

  add() {
    const env = { MEMBER: JSON.stringify(this.settings) }
    const member = { ...runScript(this.t, new URL('kafka-member.mjs', import.meta.url), { env }), partitions: [] }
    member.child.on('message', ({ partitions }) => {
      for (const partition of partitions) {
        this.assignments.push({ partition, atMs: performance.now(), isNew: !member.partitions.includes(partition) })
      }
      member.partitions = partitions
    })
    this.members.push(member)
    return member
  }

  /** Takes the oldest member off the list of those that should have partitions. */
  takeOldest() {
    return this.members.shift()
  }

  firstAppendAfter(atMs, partition) {
    const isIt = (request) =>
      request.kind === 'append' &&
      request.status === 200 &&
      request.receivedAtMs > atMs &&
      partitionOf(request) === partition
    return this.emulator.requests.find(isIt)?.receivedAtMs
  }

  /** Waits until the members share the partitions evenly, and every partition has had an append since. */
  async settle() {
    const isShared = () =>
      this.members.every(({ partitions }) => partitions.length === PARTITIONS / this.members.length) &&
      new Set(this.members.flatMap(({ partitions }) => partitions)).size === PARTITIONS
    await until(isShared)
    const atMs = performance.now()
    for (const partition of range(PARTITIONS)) await until(() => this.firstAppendAfter(atMs, partition))
  }

  /** The longest time from an assignment to the next accepted append, which for a new owner comes after its open. */
  longestPause() {
    const pauses = this.assignments.map(({ atMs, partition, isNew }) => {
      const isOpen = (request) =>
        request.kind === 'open' && partitionOf(request) === partition && request.receivedAtMs > atMs - IPC_DELAY_MS
      const readyAtMs = isNew ? Math.max(atMs, this.emulator.requests.find(isOpen)?.receivedAtMs) : atMs
      return this.firstAppendAfter(readyAtMs, partition) - atMs
    })
    assert.ok(pauses.every(Number.isFinite))
    return Math.round(Math.max(...pauses))
  }

  /** The longest time for which some partition had no accepted append, the wait for a dead member's session included. */
  longestSilence() {
    const appends = this.emulator.requests.filter(({ kind, status }) => kind === 'append' && status === 200)
    const gaps = range(PARTITIONS).flatMap((partition) => {
      const times = appends
        .filter((request) => partitionOf(request) === partition)
        .map(({ receivedAtMs }) => receivedAtMs)
      return times.slice(1).map((atMs, index) => atMs - times[index])
    })
    return Math.round(Math.max(...gaps))
  }
}

async function run(t, client) {
  const [{ address }, emulator] = await Promise.all([startBroker(t), emulate(t, { commitDelayMs: 300, latencyMs: 10 })])
  const kafka = await administer(address)
  await kafka.createTopic(TOPIC, PARTITIONS)
  const producer = keepProducing(kafka)
  t.after(() =>
    Object.assign(producer, { isStopped: true })
      .ended.finally(kafka.end)
      .catch(() => {}),
  )
  const group = new Group(t, emulator, { client, address, topic: TOPIC, table: TABLE, properties: emulator.properties })
  const isLost = ({ query }) => query.retryCount === '0' && query.requestId.endsWith('0')
  emulator.fault({ when: isLost, stage: 'after', reset: true, times: Infinity })

  for (const _ of range(3)) group.add()
  await group.settle()

  for (const _ of range(2)) {
    group.takeOldest().child.kill('SIGKILL')
    group.add()
    await group.settle()
  }

  const frozen = group.takeOldest()
  frozen.child.kill('SIGSTOP')
  await group.settle()
  frozen.partitions = []
  group.members.push(frozen)
  frozen.child.kill('SIGCONT')
  await group.settle()

  group.add()
  await group.settle()
  const leaving = group.takeOldest()
  leaving.child.send('close')
  assert.equal((await leaving.exited).code, 0)
  await group.settle()
  const [pauseMs, silenceMs] = [group.longestPause(), group.longestSilence()]

  // A member that wakes after a failover finds that its channels must be opened again, and they are no longer its own.
  const zombie = group.takeOldest()
  zombie.child.kill('SIGSTOP')
  await group.settle()
  emulator.fault({ failoverMs: 2000 })
  await until(() => emulator.requests.some(({ status }) => status === 410))
  zombie.partitions = []
  group.members.push(zombie)
  zombie.child.kill('SIGCONT')
  group.takeOldest().child.kill('SIGKILL')
  group.add()
  await group.settle()
  await group.settle()

  producer.isStopped = true
  await producer.ended
  await until(async () => (await kafka.groupOffsets(TOPIC, TOPIC)).every((offset) => offset === producer.offsets))
  for (const { child } of group.members) child.send('close')
  for (const { exited } of group.members) {
    const { code, stderr } = await exited
    assert.equal(code, 0, stderr)
  }

  const rows = emulator.rows(TABLE)
  for (const partition of range(PARTITIONS)) {
    const landed = rows.filter((row) => row.partition === partition).map(({ n }) => n)
    assert.deepEqual(landed, range(producer.rows), `partition ${partition}`)
  }
  const lostReplies = emulator.requests.filter((request) => request.kind === 'append' && isLost(request)).length
  assert.ok(lostReplies > 10)
  t.diagnostic(`${client}: ${rows.length} rows landed, and ${lostReplies} replies were lost.`)
  t.diagnostic(
    `Before the failover, the longest pause after a rebalance was ${pauseMs} ms, and the longest silence ${silenceMs} ms.`,
  )
  t.diagnostic(`With it, the longest silence was ${group.longestSilence()} ms.`)
}

describe('a group of three processes', { skip: reasonToSkipKafka() }, () => {
  for (const client of CLIENTS) test(`lands every message once and in order with ${client}`, (t) => run(t, client))
})
