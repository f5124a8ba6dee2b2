// pyarrow writes the Parquet types, encodings and layouts that DuckDB cannot.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { range } from '../support/setup.mjs'
import { isInstalled } from './installed.mjs'
import { writeWithArrow } from './parquet-files.mjs'
import { delivered, startSending } from './parquet-send.mjs'

/** Python for a column, the JSON of its rows, and the writer's options. */
const COLUMNS = {
  'INT96 timestamps': [
    `pa.array([-1, 253402300799999999, -62135596800000000], pa.timestamp('us'))`,
    ['"1969-12-31T23:59:59.999999000"', '"9999-12-31T23:59:59.999999000"', '"0001-01-01T00:00:00.000000000"'],
    'use_deprecated_int96_timestamps=True',
  ],
  'the last nanosecond': [`pa.array([2**63 - 1], pa.timestamp('ns', 'UTC'))`, ['"2262-04-11T23:47:16.854775807Z"']],
  'times in milliseconds': [`pa.array([1, -1], pa.time32('ms'))`, ['"00:00:00.001"', '"-00:00:00.001"']],
  'binary of a fixed length': [`pa.array([b'abc', None], pa.binary(3))`, ['"YWJj"', 'null']],
  'half floats': [
    `pa.array([0x2e66, 0x7bff, 1, 0xc000, 0x2400, 0xfc00, 0x7e00], pa.uint16()).view(pa.float16())`,
    ['0.1', '65500', '6e-8', '-2', '0.01563', '"-Infinity"', '"NaN"'],
  ],
  'short decimals in bytes': [`pa.array([Decimal('-1.28'), Decimal(0)], pa.decimal128(3, 2))`, ['-1.28', '0.00']],
  'decimals of 76 digits': [
    `pa.array([Decimal('-${'9'.repeat(74)}.10')], pa.decimal256(76, 2))`,
    [`"-${'9'.repeat(74)}.10"`],
  ],
  'JSON that is not valid': [`pa.array(['[1.0]', '1,"b":2', ''], pa.json_())`, ['[1.0]', '"1,\\"b\\":2"', '""']],
  'lists with the older names': [
    'pa.array([[[1], []], None])',
    ['[[1],[]]', 'null'],
    'use_compliant_nested_type=False',
  ],
  'values longer than a piece': [`pa.array(['x' * 300000, 'y'])`, [`"${'x'.repeat(300_000)}"`, '"y"']],
}

for (const [name, [column, values, options = '']] of Object.entries(COLUMNS)) {
  test(`a column with ${name} arrives exactly`, async (t) => {
    if (!isInstalled(t, 'pyarrow')) return
    const send = await startSending(t)
    const script = `pq.write_table(pa.table({'v': ${column}}), path, ${options})`
    assert.deepEqual(await send((path) => writeWithArrow(path, script)), delivered(values.map((v) => `{"v":${v}}`)))
  })
}

const TABLE = `
ids = range(3000)
table = pa.table({
  'long': [(-1) ** i * (2**63 - 1 - i) for i in ids],
  'int': pa.array([None if i % 5 == 0 else -i for i in ids], pa.int32()),
  'double': [i / 8 for i in ids],
  'text': [None if i < 500 else f'name {i}' for i in ids],
  'decimal': pa.array([Decimal(f'{i}.50') for i in ids], pa.decimal128(20, 2)),
  'flag': [i % 3 == 0 for i in ids],
  'list': [list(range(700 if i % 1000 == 0 else i % 3)) for i in ids],
})
`
const ROWS = range(3000).map(
  (i) =>
    `{"long":${(i % 2 ? -1n : 1n) * (2n ** 63n - 1n - BigInt(i))},"int":${i % 5 ? -i : null},"double":${i / 8},` +
    `"text":${i < 500 ? null : `"name ${i}"`},"decimal":${i}.50,"flag":${i % 3 === 0},` +
    `"list":[${range(i % 1000 ? i % 3 : 700)}]}`,
)
const encoded = (integers, text, decimal) =>
  `use_dictionary=False, column_encoding={'long': '${integers}', 'int': '${integers}', ` +
  `'double': 'BYTE_STREAM_SPLIT', 'text': '${text}', 'decimal': '${decimal}', 'flag': 'RLE'}`

for (const [name, options] of Object.entries({
  'dictionaries that overflow, and checksums': 'dictionary_pagesize_limit=2000, write_page_checksum=True',
  'delta encodings': encoded('DELTA_BINARY_PACKED', 'DELTA_BYTE_ARRAY', 'DELTA_BYTE_ARRAY'),
  'split byte streams': encoded('BYTE_STREAM_SPLIT', 'DELTA_LENGTH_BYTE_ARRAY', 'BYTE_STREAM_SPLIT'),
})) {
  test(`small pages of both versions arrive with ${name}`, async (t) => {
    if (!isInstalled(t, 'pyarrow')) return
    const send = await startSending(t)
    for (const version of ['1.0', '2.0']) {
      const layout = `data_page_version='${version}', data_page_size=300, write_batch_size=50, row_group_size=1700`
      const script = `${TABLE}pq.write_table(table, path, ${layout}, ${options})`
      assert.deepEqual(await send((path) => writeWithArrow(path, script)), delivered(ROWS))
    }
  })
}

test('a list of two levels repeats its item itself', async (t) => {
  if (!isInstalled(t, 'pyarrow')) return
  const send = await startSending(t)
  // pyarrow writes only three levels. With the name that older writers gave it, the middle one is the item.
  const script = `
pq.write_table(pa.table({'v': [[1, 2], [], None]}), path, store_schema=False)
old = open(path, 'rb').read()
new = old.replace(b'\\x04list', b'\\x05array')
footer = int.from_bytes(old[-8:-4], 'little') + len(new) - len(old)
open(path, 'wb').write(new[:-8] + footer.to_bytes(4, 'little') + b'PAR1')
`
  const rows = ['{"v":[{"element":1},{"element":2}]}', '{"v":[]}', '{"v":null}']
  assert.deepEqual(await send((path) => writeWithArrow(path, script)), delivered(rows))
})

test('an empty row group, or a table without columns, sends nothing', async (t) => {
  if (!isInstalled(t, 'pyarrow')) return
  const send = await startSending(t)
  for (const table of [`{'v': pa.array([], pa.string())}`, '{}']) {
    const script = `pq.write_table(pa.table(${table}), path)`
    assert.deepEqual(await send((path) => writeWithArrow(path, script)), delivered([]))
  }
})

test('a string that is not UTF-8 costs only its row', async (t) => {
  if (!isInstalled(t, 'pyarrow')) return
  const send = await startSending(t)
  const script = `pq.write_table(pa.table({'v': pa.array([b'a', b'\\xff', b'c']).view(pa.string())}), path)`
  const { rows, problems } = await send((path) => writeWithArrow(path, script))
  assert.deepEqual(rows, ['{"v":"a"}', '{"v":"c"}'])
  assert.deepEqual(
    problems.map(({ line }) => line),
    [2],
  )
})
