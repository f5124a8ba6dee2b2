import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { MemoryCluster } from '../support/kafka.mjs'
import { emulate, incompressible, range, until } from '../support/setup.mjs'
import { startMember, TABLE, TOPIC } from './support.mjs'

const object = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 }), { maxKeys: 4 })
const good = fc
  .tuple(object, fc.constantFrom(0, 2, '\t'), fc.constantFrom('', '\n', ' \r\n'), fc.constantFrom('', ' ', '\ufeff'))
  .map(([value, indent, after, before]) => before + JSON.stringify(value, null, indent) + after)
const damaged = fc
  .tuple(good, fc.nat(), fc.constantFrom('', '}', '{', '"', '\\', ',', '\n{}'))
  .map(([text, at, sign]) => {
    const cut = at % (text.length + 1)
    return Buffer.from(text.slice(0, cut) + sign).toString()
  })

function parsed(text) {
  try {
    const value = JSON.parse(text.replace(/^\ufeff/, ''))
    return typeof value === 'object' && value !== null && !Array.isArray(value) ? value : undefined
  } catch {
    return undefined
  }
}

for (const metadata of [false, true]) {
  test(`a value lands if JSON.parse takes it for an object, and is bad if not, with metadata ${metadata}`, async (t) => {
    const seed = Number(process.env.SEED ?? 1)
    const values = [
      ...fc.sample(good, { seed, numRuns: 300 }),
      '{"twice":1,"twice":2}',
      ...fc.sample(fc.oneof(good, damaged), { seed, numRuns: 1000 }),
    ]
    const [emulator, cluster, bad] = [await emulate(t), new MemoryCluster(TOPIC, 1), []]
    for (const value of values) cluster.produce(0, value)
    await startMember(t, emulator, cluster.consumer(), { metadata, onBadMessage: (_, { offset }) => bad.push(offset) })
    await until(() => cluster.groupOffsets[0] === values.length)
    const rows = emulator.rows(TABLE, { raw: true }).map((text) => JSON.parse(text))
    assert.ok(rows.every((row) => 'RECORD_METADATA' in row === metadata))
    for (const row of rows) delete row.RECORD_METADATA
    assert.deepEqual(rows, values.map(parsed).filter(Boolean))
    assert.deepEqual(
      bad,
      range(values.length).filter((offset) => !parsed(values[offset])),
    )
    assert.ok(bad.length > 100)
  })
}

test('a row is captured as toRow gives it, even if toRow uses one object for all', async (t) => {
  const [emulator, cluster, row] = [await emulate(t), new MemoryCluster(TOPIC, 1), {}]
  for (const _ of range(200)) cluster.produce(0, 'x')
  await startMember(t, emulator, cluster.consumer(), { toRow: ({ offset }) => Object.assign(row, { offset }) })
  await until(() => emulator.rows(TABLE).length === 200)
  assert.deepEqual(
    emulator.rows(TABLE).map(({ offset }) => offset),
    range(200),
  )
})

test('small rows that await their commit take little more of the buffer than their compressed text', async (t) => {
  const [emulator, cluster] = [await emulate(t, { commitDelayMs: Infinity }), new MemoryCluster(TOPIC, 1)]
  for (const id of range(5000)) cluster.produce(0, JSON.stringify({ id }))
  const consumer = Object.assign(cluster.consumer(), { recordsPerFetch: 1000 })
  const { connection } = await startMember(t, emulator, consumer, { toRow: ({ value }) => JSON.parse(value) })
  await until(() => emulator.requests.reduce((sum, { status, rowCount }) => sum + (status ? rowCount : 0), 0) === 5000)
  assert.ok(connection.getStats().bufferedBytes < 5000 * 32, `${connection.getStats().bufferedBytes}`)
})

test('a value that is too large for a request is the bad message, and its neighbours land', async (t) => {
  const [emulator, cluster, bad] = [await emulate(t), new MemoryCluster(TOPIC, 1), []]
  const sizes = [1, 1, 300_000, 1, 4_500_000, 1, 300_000, 4_500_000, 4_500_000]
  for (const [id, size] of sizes.entries()) cluster.produce(0, JSON.stringify({ id, text: incompressible(size) }))
  await startMember(t, emulator, cluster.consumer(), { onBadMessage: (_, { offset }) => bad.push(offset) })
  await until(() => cluster.groupOffsets[0] === sizes.length)
  assert.deepEqual(
    [emulator.rows(TABLE).map(({ id }) => id), bad],
    [
      [0, 1, 2, 3, 5, 6],
      [4, 7, 8],
    ],
  )
})
