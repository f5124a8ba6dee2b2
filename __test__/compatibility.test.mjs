// What a release offered, and what it stored, must work in every later one. Never edit a fixture to make this pass.
import assert from 'node:assert/strict'
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { test } from 'node:test'
import { gunzipSync } from 'node:zlib'
import { createFileChannel } from 'snowfeed/files'
import { startMember } from './kafka/support.mjs'
import { exception, mockClickHouse, tokenOf } from './support/clickhouse.mjs'
import { MemoryCluster } from './support/kafka.mjs'
import { connect, emulate, range, temporaryDirectory, until } from './support/setup.mjs'
import { publicSurface } from './support/surface.mjs'

const STORED_ROWS = [
  '{"id":0,"text":"é 😀"}',
  '{"id":1,"big":12345678901234567890}',
  '{"id":2,"nested":{"list":[null]}}',
]

const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8')

/** A fixture holds each file of a directory, gzipped, as lines of base64. */
function unpack(t, name) {
  const dir = temporaryDirectory(t)
  const { files, ...facts } = JSON.parse(fixture(name))
  for (const [file, lines] of Object.entries(files)) {
    writeFileSync(join(dir, file), gunzipSync(Buffer.from(lines.join(''), 'base64')))
  }
  return { dir, names: Object.keys(files), ...facts }
}

test('exports, options, error codes, command flags and metric names are those that were pinned', async () => {
  const pinned = fixture('surface.txt').trim().split(/\r?\n/)
  const actual = await publicSurface()
  const without = (names, others) => names.filter((name) => !others.includes(name))
  assert.deepEqual(without(pinned, actual), [], 'These were released, and must keep working.')
  assert.deepEqual(without(actual, pinned), [], 'If these are needed, add them to fixtures/surface.txt.')
})

test('a spool of format 1 is sent whole', async (t) => {
  const emulator = await emulate(t)
  const client = await connect(t, emulator.properties, { spool: { dir: unpack(t, 'spool-1.json').dir } })
  await client.close()
  assert.deepEqual(emulator.rows('EVENTS', { raw: true }).sort(), STORED_ROWS)
})

test('a ClickHouse spool of format 1 is sent under the same token, and splits under the same tokens', async (t) => {
  const { dir, token, partTokens } = unpack(t, 'spool-1-clickhouse.json')
  const server = await mockClickHouse(t, (request) =>
    tokenOf(request) === token ? exception(27, 400, 'Cannot parse input (at row 1)') : undefined,
  )
  const channel = await server.open({ spool: { dir } })
  await channel.close()
  const tokens = server.inserts().map(tokenOf)
  assert.deepEqual([tokens[0], tokens.slice(1).sort(), server.ids()], [token, partTokens, [0, 1, 2]])
})

test('a directory of files of format 1 is delivered under the same names', async (t) => {
  const emulator = await emulate(t)
  const { dir, names } = unpack(t, 'files-1.json')
  const staged = []
  const put = async (path) => {
    copyFileSync(path, join(emulator.stageDir, basename(path)))
    staged.push(basename(path))
    return basename(path)
  }
  const target = { dbName: 'DB', schemaName: 'PUBLIC', pipeName: 'EVENTS' }
  const channel = await createFileChannel({ ...target, properties: emulator.properties, dir, upload: { put } })
  await channel.close()
  assert.deepEqual(
    staged,
    names.filter((name) => name.endsWith('.gz')),
  )
  assert.deepEqual(emulator.rows('EVENTS', { raw: true }), STORED_ROWS)
})

test('a Kafka sink goes on from the channels and offsets of format 1', async (t) => {
  const [emulator, cluster] = [await emulate(t), new MemoryCluster('shop.orders', 3)]
  const client = await connect(t, emulator.properties, { tableName: 'ORDERS' })
  for (const [partition, offsetToken] of ['1:v1:1700000000001', '1:v1:1700000000001:3', '3'].entries()) {
    await client.openChannel({ name: `MY_SINK_SHOP_ORDERS_ACC46ACB_${partition}`, offsetToken })
    for (const offset of range(5)) cluster.produce(partition, JSON.stringify({ id: `${partition}.${offset}` }))
  }
  await startMember(t, emulator, cluster.consumer(), { name: 'my-sink' })
  await until(() => String(cluster.groupOffsets) === '5,5,5')
  const ids = emulator.rows('ORDERS').map(({ id }) => id)
  assert.deepEqual(ids.sort(), ['0.2', '0.3', '0.4', '1.3', '1.4', '2.4'])
})
