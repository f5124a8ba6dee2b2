// How the types in a Parquet file's schema meet the types of a table.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { defineTable } from '../../dist/index.js'
import { folder } from '../cli/init-folder.mjs'
import { emulatedProject } from '../support/cli.mjs'
import { moduleOf } from '../support/kit-tables.mjs'
import { isInstalled } from './installed.mjs'
import { writeParquet } from './parquet-files.mjs'

test('a binary column lands in a column that is declared BINARY', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const columns = { ID: 'NUMBER', PAYLOAD: 'BINARY' }
  const { emulator, cwd, write, run } = await emulatedProject(t, { tables: [defineTable('DB.PUBLIC.EVENTS', columns)] })
  write('tables.mjs', moduleOf([{ name: 'DB.PUBLIC.EVENTS', columns }]))
  const values = `(1, '\\x00\\xFFa'::BLOB), (2, ''::BLOB), (3, NULL)`
  await writeParquet(join(cwd, 'x.parquet'), `FROM (VALUES ${values}) t(id, payload)`)

  const { code, stderr } = await run(['send', '--tables', 'tables.mjs', 'x.parquet'])
  assert.equal(code, 0, stderr)
  assert.deepEqual(emulator.rows('EVENTS', { raw: true }), [
    '{"ID":1,"PAYLOAD":"AP9h"}',
    '{"ID":2,"PAYLOAD":""}',
    '{"ID":3,"PAYLOAD":null}',
  ])
})

test("init --sample takes the column types from the file's schema", async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const { cwd, init, read } = folder(t)
  // The values alone would suggest other types, or none.
  const columns = [
    ['PRICE', '1::DECIMAL(9, 2)', 'NUMBER(9, 2)'],
    ['RATIO', '1::DOUBLE', 'FLOAT'],
    ['AMOUNT', 'NULL::BIGINT', 'NUMBER(38, 0)'],
    ['LABEL', "'2025-01-01'", 'STRING'],
    ['PAYLOAD', "'a'::BLOB", 'BINARY'],
    ['BORN_ON', 'NULL::DATE', 'DATE'],
    ['OPENS_AT', "'09:00'::TIME", 'TIME'],
    ['LOCAL_AT', "'2025-01-01'::TIMESTAMP", 'TIMESTAMP_NTZ'],
    ['SEEN_AT', 'NULL::TIMESTAMPTZ', 'TIMESTAMP_TZ'],
    ['IS_OPEN', 'NULL::BOOLEAN', 'BOOLEAN'],
    ['TAGS', '[1]', 'VARIANT'],
  ]
  await writeParquet(join(cwd, 'x.parquet'), `SELECT ${columns.map(([name, sql]) => `${sql} AS ${name}`)}`)

  const { code, stderr } = await init(['--sample', 'x.parquet'])
  assert.equal(code, 0, stderr)
  const declared = /\n\(\n {2}(.*?)\n\)/s.exec(read('sql/03-table.sql'))[1].split(',\n  ')
  assert.deepEqual(
    declared.slice(0, columns.length),
    columns.map(([name, , type]) => `${name} ${type}`),
  )
})

test('init --sample takes a file without rows, and warns of a value that its own type refuses', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const [empty, endless] = [folder(t), folder(t)]
  await writeParquet(join(empty.cwd, 'x.parquet'), 'SELECT 1.5::DOUBLE AS RATIO LIMIT 0')
  await empty.init(['--sample', 'x.parquet'])
  assert.match(empty.read('sql/03-table.sql'), /RATIO FLOAT/)
  await writeParquet(join(endless.cwd, 'x.parquet'), "SELECT 'infinity'::DATE AS ends_on")
  assert.match((await endless.init(['--sample', 'x.parquet'])).stderr, /x\.parquet:1: .*ends_on.*will be refused/)
})

test('a column that is only in the name of a folder gets a note', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const { cwd, run } = await emulatedProject(t)
  await writeParquet(join(cwd, 'without'), 'SELECT 1 AS n, 2026 AS year', 'PARTITION_BY (year)')
  await writeParquet(join(cwd, 'with'), 'SELECT 1 AS n, 2026 AS year', 'PARTITION_BY (year), WRITE_PARTITION_COLUMNS')
  const files = ['without', 'with'].map((name) => `${name}/year=2026/data_0.parquet`)
  const { code, stderr } = await run(['send', '--dry-run', ...files])
  assert.equal(code, 0)
  assert.match(stderr, /^note: without[^\n]*"year" is only in the name of its folder[^\n]*\n$/)
})
