import assert from 'node:assert/strict'
import { test } from 'node:test'
import { assertRefused, bearer, connect, elasticPath, ndjson, send, start } from './rest.mjs'
import { sqlApi } from './sql.mjs'
import { filesOf, startTable } from './table.mjs'
import { bodyOf, openWriter } from './writer.mjs'

const COLUMNS = { ID: 'INT', NOTE: 'VARCHAR' }
const AT_ONCE = { commitDelayMs: 0 }
const createPipe = (source) =>
  `CREATE OR REPLACE PIPE DB.PUBLIC.P AS COPY INTO EVENTS FROM ${source} MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE`
const statusesOf = async ({ report }) => (await report()).map(({ status }) => status)

test('a table that is made again has none of the channels and offsets of the old one', async (t) => {
  const { emulator, client } = await startTable(t, COLUMNS, AT_ONCE)
  const { run } = sqlApi(emulator)
  const old = await openWriter(client)
  await old.write(1)
  await run('ALTER TABLE DB.PUBLIC.EVENTS ADD COLUMN MORE INT')
  bodyOf(await old.write(2))

  await run('DROP DATABASE DB', 'CREATE DATABASE DB', 'CREATE TABLE DB.PUBLIC.EVENTS (ID INT)')
  assertRefused(await old.write(3), 404, 'ERR_CHANNEL_DOES_NOT_EXIST_OR_IS_NOT_AUTHORIZED')
  assert.equal((await openWriter(client)).opened.last_committed_offset_token, null)
  assertRefused(await old.write(3), 400, 'STALE_CONTINUATION_TOKEN_SEQUENCER')
})

test('a pipe that is made again loads a path that the old one had seen', async (t) => {
  const { emulator } = await startTable(t, COLUMNS, AT_ONCE)
  const files = filesOf(emulator, 'DB.PUBLIC.P')
  for (const ID of [1, 2]) {
    await sqlApi(emulator).run(createPipe('@S'))
    assert.deepEqual(await files.report(), [])
    await files.announce('a.json', ndjson({ ID }))
  }
  assert.deepEqual(emulator.rows('EVENTS'), [{ ID: 1 }, { ID: 2 }])
})

test('a view takes no rows, even when any table exists on first use', async (t) => {
  const emulator = await start(t)
  await sqlApi(emulator).run('CREATE DATABASE DB', 'CREATE VIEW DB.PUBLIC.EVENTS AS SELECT 1')
  const { append } = await connect(emulator)
  assertRefused(await append(ndjson({ ID: 1 })), 404, 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED')
})

test('a created pipe takes either files or streamed rows', async (t) => {
  const { emulator, client } = await startTable(t, COLUMNS, AT_ONCE)
  const { run } = sqlApi(emulator)
  for (const source of ['@S', '(SELECT $1:ID FROM @S)']) {
    await run(createPipe(source))
    const reply = await client.append(ndjson({ ID: 1 }), { path: elasticPath('P') })
    assertRefused(reply, 400, 'INVALID_REQUEST', /loads staged files/)
  }
  await run(createPipe("TABLE(DATA_SOURCE(TYPE => 'STREAMING'))"))
  const reply = await filesOf(emulator, 'DB.PUBLIC.P').announce('a.json', ndjson({ ID: 1 }))
  assertRefused(reply, 400, 'INVALID_REQUEST', /loads no files/)
  assert.deepEqual(emulator.rows('EVENTS'), [])
})

test('the report and the history of a missing pipe get 404', async (t) => {
  const { emulator } = await startTable(t, COLUMNS)
  const headers = bearer(emulator.properties.personal_access_token)
  for (const call of ['insertReport', 'loadHistoryScan?startTimeInclusive=2020-01-01T00:00:00Z']) {
    const reply = await send(emulator, 'GET', `/v1/data/pipes/DB.PUBLIC.NONE/${call}`, { headers })
    assertRefused(reply, 404, 'ERR_PIPE_DOES_NOT_EXIST_OR_NOT_AUTHORIZED')
  }
})

test('after a reset, a path that is queued again is not reported by its earlier load', async (t) => {
  const { emulator } = await startTable(t, COLUMNS, AT_ONCE)
  const files = filesOf(emulator, 'DB.PUBLIC.EVENTS')
  await files.announce('a.json', ndjson({ ID: 1 }))
  emulator.reset()
  assert.deepEqual(await statusesOf(files), ['LOADED'])
  await files.announce('a.json', 'no row')
  assert.deepEqual(await statusesOf(files), ['LOAD_FAILED'])
})

for (const [name, header, lineOf] of [
  ['a.csv', 'ID,NOTE\n', (id, note) => `${id},${note}\n`],
  ['a.json', '', (ID, NOTE) => ndjson({ ID, NOTE })],
]) {
  test(`${name} loses its byte order mark, and only its row that is not UTF-8`, async (t) => {
    const { emulator } = await startTable(t, COLUMNS, AT_ONCE)
    const files = filesOf(emulator, 'DB.PUBLIC.EVENTS')
    const lines = [
      `\ufeff${header}${lineOf(1, 'é')}`,
      Buffer.from(lineOf(2, 'é'), 'latin1'),
      lineOf(3, '\ufffd').trim(),
    ]
    await files.announce(name, Buffer.concat(lines.map((line) => Buffer.from(line))))
    assert.deepEqual(await statusesOf(files), ['PARTIALLY_LOADED'])
    assert.deepEqual(emulator.rows('EVENTS').map(Object.values), [
      [1, 'é'],
      [3, '\ufffd'],
    ])
  })
}

test('a CSV header that repeats a name fails its file', async (t) => {
  const { emulator } = await startTable(t, COLUMNS, AT_ONCE)
  const files = filesOf(emulator, 'DB.PUBLIC.EVENTS')
  await files.announce('a.csv', 'ID,ID\n1,2\n')
  assert.deepEqual(await statusesOf(files), ['LOAD_FAILED'])
})
