import assert from 'node:assert/strict'
import { test } from 'node:test'
import { constants, gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { range } from '../support/setup.mjs'
import { sendFiles, zstdFrame } from './send-support.mjs'

const ROWS = ['{"id":12345678901234567890,"price":1.10}', '{"id":2,"text":"é😀 \\"}{[\\\\","list":[{"e":1E+2}]}']
const CLEAN = `${ROWS.join('\n')}\n`
const PRETTY = [
  '{\n  "id": 12345678901234567890,\n  "price": 1.10\n}',
  ROWS[1].replace('"list":[', '\n  "list": [\n    '),
]

const utf16 = (text) => Buffer.from(text, 'utf16le')
const latin1 = (text) => Buffer.from(text, 'latin1')

async function send(t, ...contents) {
  const { problems, rows } = await sendFiles(t, contents)
  return { problems, rows }
}

for (const [form, content] of Object.entries({
  'a byte-order mark, CRLF and blank lines': `\ufeff\r\n${ROWS.join('\r\n \r\n')}\r\n\r\n`,
  'CR and no final newline': ROWS.join('\r'),
  'UTF-16LE with a mark': utf16(`\ufeff${CLEAN}`),
  'UTF-16BE with a mark': utf16(`\ufeff${CLEAN}`).swap16(),
  'UTF-16LE without a mark': utf16(CLEAN),
  'gzipped UTF-16BE without a mark': gzipSync(utf16(CLEAN).swap16()),
  'joined gzip files with marks and padding': Buffer.concat([
    ...ROWS.map((row) => gzipSync(`\ufeff${row}`)),
    Buffer.alloc(20_000),
  ]),
  'zeros between gzip members': Buffer.concat([gzipSync(ROWS[0]), Buffer.alloc(300_000), gzipSync(`\n${ROWS[1]}`)]),
  'zstd frames, the first of which is to be skipped': Buffer.concat([
    latin1('\x50\x2a\x4d\x18\x01\0\0\0x'),
    ...ROWS.map((row) => zstdFrame(`${row}\n`)),
  ]),
  'a space after each colon and comma': CLEAN.replaceAll('":', '": ').replaceAll(',"', ', "'),
  'an array on one line': `[${ROWS}]`,
  'a pretty-printed array': `[\n${PRETTY.join(',\n')}\n]\n`,
  'an array on each line': ROWS.map((row) => `[${row}]\n`).join(''),
  'pretty-printed objects': PRETTY.join('\n'),
  'concatenated objects': ROWS.join(''),
})) {
  test(`a file with ${form} gives the rows as written`, async (t) => {
    assert.deepEqual(await send(t, content), { problems: [], rows: ROWS })
  })
}

test('empty inputs send nothing, and are no problem', async (t) => {
  assert.deepEqual(await send(t, '', '\ufeff\n', '[]', gzipSync('')), { problems: [], rows: [] })
})

test('rows and line numbers do not depend on where a read ends', async (t) => {
  const text = `${ROWS.join('\r\n')}\r\nbad\r\n`
  const READ_BYTES = 128 * 1024
  const files = [Buffer.from, utf16].flatMap((encode) =>
    range(Buffer.byteLength(text)).map((shift) =>
      encode(`{}${' '.repeat(READ_BYTES / encode(' ').length - shift - 3)}\n${text}`),
    ),
  )
  const { rows, problems } = await send(t, ...files)
  assert.deepEqual(rows, files.flatMap(() => ['{}', ...ROWS]).sort())
  assert.deepEqual(new Set(problems.map(({ line }) => line)), new Set([4]))
})

test('a line cut at any point costs only itself', async (t) => {
  const cuts = range(ROWS[1].length - 1).map((length) => ROWS[1].slice(0, length + 1))
  const bad = ['title', ...cuts, '42', '"text"', '[1,2]', '[INFO] started', '{"a":1},"b":2}', "{'a':1}", '{"a":NaN}']
  const { rows, problems } = await send(t, bad.map((line) => `${line}\n${ROWS[0]}\n`).join(''))
  assert.deepEqual(
    rows,
    bad.map(() => ROWS[0]),
  )
  assert.deepEqual(
    problems.map(({ line }) => line),
    bad.map((_, index) => 2 * index + 1),
  )
})

test('a broken pretty-printed row is skipped whole, and its nested objects are not sent', async (t) => {
  const text = JSON.stringify([{ id: 1 }, { name: 'x', items: [{ nested: 1 }] }, { id: 2 }], null, 2)
  for (const broken of [text.replace('"x"', '"x'), text.replace('"x",', '"x"'), text.replace('    ]\n  },', '    ]')]) {
    const { rows, problems } = await send(t, broken)
    assert.deepEqual(rows, ['{"id":1}', '{"id":2}'])
    assert.deepEqual(
      problems.map(({ line }) => line),
      [5],
    )
  }
})

test('without indentation, no lost quote, bracket, colon or comma turns a nested object into a row', async (t) => {
  const nested = { items: [{ nested: 1 }, { nested: 2 }, [{ nested: 3 }]], more: { nested: [{ nested: 4 }] }, end: 'x' }
  const layouts = [
    JSON.stringify(nested, null, 1).replace(/^ +/gm, ''),
    '{"items": [\n{"nested": 1},\n{"nested": 2}\n],\n"more":\n{"nested": 3}\n}',
  ]
  const broken = layouts.flatMap((row) =>
    [...row.matchAll(/[^\w\s]/g)].map(({ index }) => row.slice(0, index) + row.slice(index + 1)),
  )
  const files = broken.flatMap((row) => [`{"id":1}\n${row}\n{"id":1}\n`, `[\n{"id":1},\n${row},\n{"id":1}\n]`])
  const { rows } = await send(t, ...files)
  assert.deepEqual(new Set(rows), new Set(['{"id":1}']))
})

test('without indentation, rows go on after a broken one whose brackets balance', async (t) => {
  const { rows, problems } = await send(t, '{\n"a": "x,\n"b": [\n{\n"nested": 1\n}\n]\n}\n{\n"id": 2\n}\n')
  assert.deepEqual(rows, ['{"id":2}'])
  assert.match(problems[0].message, /Lines 1 to 8 were skipped/)
})

test('an array keeps its good elements, and one that is cut short is reported', async (t) => {
  const { rows, problems } = await send(t, '[{"id":1},null,[{"nested":1}],{"a":},{"id":2}]', '[\n{"id":3},\n')
  assert.deepEqual(rows, ['{"id":1}', '{"id":2}', '{"id":3}'])
  assert.equal(problems.length, 4)
  assert.match(problems[3].message, /no closing \]/)
})

test('the usual mistakes are named', async (t) => {
  const mistakes = [
    ['```json', /code fence/],
    ['// note', /comments/],
    ['{"url":"a://b","a":NaN}', /NaN/],
    ['{\n  "a": -Infinity\n}', /Infinity/],
    ["{'a':1}", /double quotes/],
    ['{"a":1,}', /comma before/],
  ]
  const { problems } = await send(t, mistakes.map(([text]) => text).join('\n'))
  for (const [index, [, cause]] of mistakes.entries()) assert.match(problems[index].message, cause)
})

test('invalid bytes are reported, never replaced', async (t) => {
  const { rows, problems } = await send(t, latin1('{"id":1}\n{"a":"caf\xe9"}\n'), utf16('{"id":2}\n{"a":"\ud83d"}\n'))
  assert.deepEqual(rows, ['{"id":1}', '{"id":2}'])
  assert.deepEqual(
    problems.map(({ line, message }) => [line, /not valid UTF-8/.test(message)]),
    [
      [2, true],
      [2, true],
    ],
  )
})

test('a gzip file that is cut short gives every row before the cut', async (t) => {
  const cut = gzipSync(`${CLEAN.repeat(2000)}{"id":`, { finishFlush: constants.Z_SYNC_FLUSH })
  const { rows, problems } = await send(t, cut)
  assert.equal(rows.length, 4000)
  assert.equal(problems.at(-1).line, 4001)
  assert.match(problems.at(-1).message, /gzip data is cut short/)
})

test('compressed data that does not end cleanly is never a success', async (t) => {
  const [gzip, zstd] = [gzipSync(CLEAN), zstdFrame(CLEAN)]
  const wrongChecksum = Buffer.concat([gzip.subarray(0, -8), Buffer.alloc(8)])
  const cases = [
    [Buffer.concat([gzip, Buffer.from(CLEAN)]), /gzip data is followed by other bytes/],
    [Buffer.concat([gzip, Buffer.alloc(9), Buffer.from('x')]), /gzip data is followed by other bytes/],
    [Buffer.concat([zstd, Buffer.from(CLEAN)]), /zstd data is followed by other bytes/],
    [Buffer.concat([zstd, zstd.subarray(0, 7)]), /zstd data is cut short/],
    [wrongChecksum, /gzip data is damaged/],
  ]
  const { rows, problems } = await send(t, ...cases.map(([content]) => content))
  assert.deepEqual(rows, cases.flatMap(() => ROWS).sort())
  assert.equal(problems.length, cases.length)
  for (const [index, [, message]] of cases.entries()) assert.match(problems[index].message, message)
})

test('a repeated key keeps its last value however it is spelt, and half a surrogate pair is mended', async (t) => {
  const { rows } = await send(t, String.raw`{"a":1,"n":{"b":1,"b":2},"\u0061":3} {"s":"\ud83d\ude00\ud83d"}`)
  assert.deepEqual(rows, [String.raw`{"\u0061":3,"n":{"b":2}}`, String.raw`{"s":"\ud83d\ude00\ufffd"}`])
})

test('a row may be 128 levels deep, and a deeper one costs only itself', async (t) => {
  const nested = (depth) => `{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`
  const { rows, problems } = await send(t, `[${nested(129)},${nested(128)}]`)
  assert.deepEqual(rows, [nested(128)])
  assert.match(problems[0].message, /more than 128 levels/)
})

test('any rows arrive unchanged, in any layout', async (t) => {
  const layouts = [
    (rows) => rows.map((row) => JSON.stringify(row)).join('\r\n'),
    (rows) => rows.map((row) => JSON.stringify(row, null, '\t')).join(''),
    (rows) => JSON.stringify(rows),
    (rows) => JSON.stringify(rows, null, 2),
  ]
  const row = fc.dictionary(fc.string({ unit: 'binary' }), fc.jsonValue({ stringUnit: 'binary' }))
  const files = fc.sample(fc.tuple(fc.array(row), fc.constantFrom(...layouts)), { seed: 1, numRuns: 100 })
  const expected = files.flatMap(([rows]) => rows.map((each) => JSON.stringify(each))).sort()
  assert.deepEqual(await send(t, ...files.map(([rows, layout]) => layout(rows))), { problems: [], rows: expected })
})

test('other formats are named, and the files after them are sent', async (t) => {
  const formats = [
    [/XML/, '<?xml version="1.0"?>\n<rows/>'],
    [/Parquet file has no footer/, 'PAR1\x15\x04'],
    [/Parquet file within gzip/, gzipSync('PAR1\x15\x04')],
    [/zip archive/, 'PK\x03\x04\x14\0'],
    [/Excel workbook.*Save each sheet as CSV/, 'PK\x03\x04\x14\0[Content_Types].xml\0xl/workbook.xml'],
    [/Excel workbook.*Save each sheet as CSV/, latin1('\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1')],
    [/compressed twice/, gzipSync(zstdFrame(CLEAN))],
    [/binary data/, latin1('\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01')],
    [/not JSON/, 'Some notes\nabout the export\n'],
    [/not JSON/, 'INFO {"a":1,"b":2}\nINFO {"a":3,"b":4}\n'],
  ]
  const { rows, problems } = await send(t, ...formats.map(([, content]) => content), CLEAN)
  assert.deepEqual([rows, problems.length], [ROWS, formats.length])
  for (const [index, [message]] of formats.entries()) assert.match(problems[index].message, message)
})
