import assert from 'node:assert/strict'
import { test } from 'node:test'
import { range } from '../support/setup.mjs'
import { sendFiles, sortedJson } from './send-support.mjs'

const ROWS = [{ id: 1, data: [{ nested: '"]}' }] }, { id: 2 }]
const sendAt = (t, path, ...contents) => sendFiles(t, contents, { flags: ['--rows-at', path] })

test('a wrapper is one row, with a hint that names its array', async (t) => {
  const collection = { type: 'FeatureCollection', links: [{ rel: 'self' }], result: { features: ROWS } }
  const { rows, stderr } = await sendFiles(t, [JSON.stringify(collection, null, 2), '{"tags":["a"]}'])
  assert.deepEqual(rows, sortedJson([collection, { tags: ['a'] }]))
  assert.match(stderr, /^note: file0: It is one row.* --rows-at result\.features\.\n$/)
})

test('--rows-at takes the array at a path, in each page of an export, and no other', async (t) => {
  const page = {
    meta: { data: [{ no: 1 }], note: '"data":[{}]' },
    result: { skipped: [{ no: 2 }], data: ROWS },
    data: [{}],
  }
  const files = [
    JSON.stringify(page, null, 2),
    `${JSON.stringify(page)}\n${JSON.stringify(page)}`,
    JSON.stringify([page, { result: { data: [] } }]),
    `\ufeff{"result.d\\u0061ta":${JSON.stringify(ROWS)}}`,
  ]
  const { rows, stderr } = await sendAt(t, '.result.data[]', ...files)
  assert.deepEqual([rows, stderr], [sortedJson(range(5).flatMap(() => ROWS)), ''])
})

test('a wrapper may be larger than any row', async (t) => {
  const rows = range(400).map((id) => ({ id, pad: 'x'.repeat(100_000) }))
  const file = JSON.stringify({ data: rows })
  assert.equal((await sendAt(t, 'data', file)).sentRows, rows.length)
  assert.match((await sendFiles(t, [file])).problems[0].message, /too large.*--rows-at/)
})

test('a path that leads to no array is named, and so is a wrapper that is broken', async (t) => {
  const cases = [
    ['{"data":{"id":1}}', 1, /no array at the path/],
    ['{"data":[]}\n{"error":"quota"}', 2, /no array at the path/],
    ['[{"data":[]},\n{"error":"quota"}]', 2, /no array at the path/],
    ['[\n{"data":{"id":2}},\n{"data":[]}]', 2, /no array at the path/],
    ['{"data":[\n{"id":1}],\n{"id":2}]}', 3, /nothing after this was read/],
    ['{"data":[\n{"id":1}}\n,{"id":2}]}', 2, /nothing after this was read/],
    ['{"data":[{"id":1}],\n"next":', 2, /cut short/],
    ['{"data":[\n{"id":1},\n', 1, /no closing \]/],
  ]
  const { problems } = await sendAt(t, 'data', ...cases.map(([content]) => content))
  for (const [index, [, line, message]] of cases.entries()) {
    const first = problems.find(({ file }) => file === `file${index}`)
    assert.equal(first.line, line)
    assert.match(first.message, message)
  }
})

test('a bad row within a wrapper has its own line, and costs only itself', async (t) => {
  const { rows, problems } = await sendAt(t, 'data', '{\n"data": [\n{"id":1},\n{"id":NaN},\n{"id":2}\n]\n}')
  assert.deepEqual([rows, problems.map(({ line }) => line)], [['{"id":1}', '{"id":2}'], [4]])
})
