// Set SEED to explore other schedules.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { seededRandom } from '../../examples/sensors/readings.mjs'
import { MemoryCluster } from '../support/kafka.mjs'
import { emulate, range, until } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'
import { startMember, TABLE, TOPIC } from './support.mjs'

const [PARTITIONS, MEMBERS, STEPS] = [4, 3, sized(50, 120)]
const FAULTS = [
  { reset: true },
  { reset: true, stage: 'after' },
  { status: 503, times: 6 },
  { status: 500, stage: 'after' },
  { delayMs: 1200 },
  { invalidate: 'ERR_CHANNEL_MUST_BE_REOPENED' },
  { failoverMs: 100 },
  { on: 'open', reset: true, stage: 'after' },
  { on: 'open', delayMs: 200 },
  { on: 'status', delayMs: 200, stage: 'after' },
]

async function run(t, seed, isExactlyOnce) {
  const random = seededRandom(seed)
  const below = (limit) => Math.floor(random() * limit)
  const [emulator, cluster] = [await emulate(t, { commitDelayMs: 50 }), new MemoryCluster(TOPIC, PARTITIONS, 2)]
  const [expected, bad, passedOn, early] = [range(PARTITIONS).map(() => []), new Set(), new Set(), []]
  const landedIn = (partition) => emulator.rows(TABLE).flatMap((row) => (row.partition === partition ? row.offset : []))
  cluster.onCommit = (partition, offset) => {
    const landed = new Set(landedIn(partition))
    if (expected[partition].some((each) => each < offset && !landed.has(each))) early.push({ partition, offset })
  }

  function produce(partition, kind = below(12)) {
    const gap = below(5) === 0 ? below(4) : 0
    const row = JSON.stringify({ partition, offset: cluster.logs[partition].end + gap, pad: 'x'.repeat(below(400)) })
    const offset = cluster.produce(partition, kind === 0 ? null : kind === 1 ? row.slice(1) : row, gap)
    if (kind === 1) bad.add(`${partition} ${offset}`)
    else if (kind > 1) expected[partition].push(offset)
  }

  const toRows = [
    undefined,
    ({ value }) => JSON.parse(value),
    ({ value, offset }) => (offset % 9 ? value : delay(1, value)),
  ]
  const members = []
  for (const index of range(MEMBERS)) {
    const consumer = Object.assign(cluster.consumer(index === 0 ? undefined : []), { recordsPerFetch: 1 + below(60) })
    members.push(
      await startMember(t, emulator, consumer, {
        tuning: { maxBufferedBytes: 30_000, retryTimeoutMs: 300 },
        target: (connection) => (isExactlyOnce ? TABLE : connection.table(TABLE)),
        toRow: toRows[index],
        onBadMessage: (_, { partition, offset }) => passedOn.add(`${partition} ${offset}`),
      }),
    )
  }

  /** The member that is left out goes on with the partitions that it had, until the next rebalance. */
  function rebalance(leftOut) {
    const inGroup = members.filter((_, index) => index !== leftOut)
    const owners = range(PARTITIONS).map(() => below(inGroup.length))
    if (members[leftOut]) members[leftOut].consumer.isOut = true
    for (const [index, { consumer }] of inGroup.entries()) {
      consumer.assign(range(PARTITIONS).filter((partition) => owners[partition] === index))
    }
  }

  for (const _ of range(STEPS)) {
    for (const _ of range(below(40))) produce(below(PARTITIONS))
    if (below(8) === 0) emulator.fault(FAULTS[below(FAULTS.length)])
    if (below(12) === 0) rebalance(below(MEMBERS + 1))
    await delay(below(60))
  }
  rebalance()
  // A writer that has been fenced learns of it from its next append.
  let ends
  await until(async () => {
    ends ??= cluster.logs.map(({ end }) => end)
    for (const partition of range(PARTITIONS)) produce(partition, 2)
    await delay(100)
    return ends.every((end, partition) => cluster.groupOffsets[partition] > end)
  })
  await until(() => cluster.logs.every(({ end }, partition) => cluster.groupOffsets[partition] === end))
  await Promise.all(members.map(({ sink }) => sink.close()))

  const distinct = (offsets) => [...new Set(offsets)].sort((a, b) => a - b)
  assert.deepEqual(
    range(PARTITIONS)
      .map(landedIn)
      .map(isExactlyOnce ? (all) => all : distinct),
    expected,
  )
  assert.deepEqual([passedOn, early], [bad, []])
}

describe("under faults, rebalances and members that lost their partitions, the group's offset is never ahead", {
  concurrency: true,
}, () => {
  for (const seed of process.env.SEED ? [Number(process.env.SEED)] : [1, 2, 3, 4]) {
    test(`and a table gets every row once and in order, with seed ${seed}`, (t) => run(t, seed, true))
    test(`and a channel gets every row, with seed ${seed}`, (t) => run(t, seed, false))
  }
})
