// DuckDB, which shares no code with snowfeed or the emulator, reads back the CSV files.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import fc from 'fast-check'
import { appendEach, startFiles } from '../support/files.mjs'
import { isInstalled, loadPeer } from './installed.mjs'

const DIALECT = `header = true, delim = ',', quote = '"', escape = '"', allow_quoted_nulls = false, all_varchar = true`

/** Gives a function that sends rows as one file, and resolves to what DuckDB reads from the stage. */
async function startRoundTrip(t, options) {
  const { open, emulator, upload, uploads } = await startFiles(t)
  const channel = await open({ format: 'csv', upload: { put: upload.put }, ...options })
  const { DuckDBInstance } = loadPeer('duckdb', '@duckdb/node-api')
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })
  const connection = await instance.connect()
  t.after(() => {
    connection.closeSync()
    instance.closeSync()
  })
  return async (rows) => {
    await Promise.all([appendEach(channel, rows), channel.waitForFlush()])
    const path = join(emulator.stageDir, uploads.at(-1).name)
    return (await connection.runAndReadAll(`SELECT * FROM read_csv($1, ${DIALECT})`, [path])).getRowObjectsJS()
  }
}

test('DuckDB reads back nulls, empty strings, awkward text and late keys', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const roundTrip = await startRoundTrip(t, { columnOrder: ['id'] })
  const texts = [null, '', '\\N', 'NULL', '"', 'a,b', 'a\nb', 'a\r\nb', 'ends in \\', ' é😀 ']
  const read = await roundTrip([
    ...texts.map((text, id) => ({ text, id })),
    { 'late "key"': { a: [1] }, id: 2n ** 70n },
  ])
  assert.deepEqual(Object.keys(read[0]), ['id', 'text', 'late "key"'])
  assert.deepEqual(read, [
    ...texts.map((text, id) => ({ id: String(id), text, 'late "key"': null })),
    { id: String(2n ** 70n), text: null, 'late "key"': '{"a":[1]}' },
  ])
})

test('DuckDB reads back any rows', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const columnOrder = ['a', 'b,c', 'd"e', 'f\\']
  const roundTrip = await startRoundTrip(t, { columnOrder })
  const awkward = fc.string({ unit: fc.constantFrom('"', ',', '\n', '\r', '\\', 'N', ' ', "'", '\t', '\0') })
  const value = fc.oneof(awkward, fc.string({ unit: 'binary' }), fc.jsonValue({ maxDepth: 2 }))
  const row = fc.dictionary(fc.constantFrom(...columnOrder), value)
  const asText = (value = null) => (value === null || typeof value === 'string' ? value : JSON.stringify(value))
  const expected = (row) => Object.fromEntries(columnOrder.map((name) => [name, asText(row[name])]))
  const property = fc.asyncProperty(fc.array(row, { minLength: 100, maxLength: 200 }), async (rows) => {
    assert.deepEqual(await roundTrip(rows), rows.map(expected))
  })
  await fc.assert(property, { seed: 7, numRuns: 12, endOnFailure: true })
})
