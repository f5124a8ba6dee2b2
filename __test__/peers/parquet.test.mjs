// DuckDB, which shares no code with snowfeed, writes the Parquet files that the command sends.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { range } from '../support/setup.mjs'
import { isInstalled } from './installed.mjs'
import { writeParquet } from './parquet-files.mjs'
import { delivered, startSending } from './parquet-send.mjs'

/** SQL, and the JSON that it must become. */
const VALUES = [
  ['NULL', 'null'],
  ['true', 'true'],
  ['(-128)::TINYINT', '-128'],
  ['(-2147483648)::INTEGER', '-2147483648'],
  ['4294967295::UINTEGER', '4294967295'],
  ['(-9223372036854775808)::BIGINT', '-9223372036854775808'],
  ['9007199254740993::BIGINT', '9007199254740993'],
  ['18446744073709551615::UBIGINT', '18446744073709551615'],
  ['(-0.05)::DECIMAL(4, 3)', '-0.050'],
  ['9999999999999999.99::DECIMAL(18, 2)', '9999999999999999.99'],
  [`'-${'9'.repeat(28)}.0123456789'::DECIMAL(38, 10)`, `-${'9'.repeat(28)}.0123456789`],
  ["'0.5'::DECIMAL(38, 38)", `"0.5${'0'.repeat(37)}"`],
  ['0.1::DOUBLE + 0.2::DOUBLE', '0.30000000000000004'],
  ["['-0.0', '5e-324', '1e21', '-20.05', '0.000001', '100']::DOUBLE[]", '[-0,5e-324,1e+21,-20.05,0.000001,100]'],
  ["['0.1', '3.4028235e38', '1e-45', '16777216']::FLOAT[]", '[0.1,3.4028235e+38,1e-45,16777216]'],
  ["['nan', 'inf', '-inf']::DOUBLE[]", '["NaN","Infinity","-Infinity"]'],
  ["'nan'::FLOAT", '"NaN"'],
  ["['0001-01-01', '1969-12-31', '2024-02-29']::DATE[]", '["0001-01-01","1969-12-31","2024-02-29"]'],
  ["['5877641-06-25', '0044-03-15 (BC)', '-infinity']::DATE[]", '["+5877641-06-25","-000043-03-15","-Infinity"]'],
  ["['01:02:03.000004', '24:00:00']::TIME[]", '["01:02:03.000004","24:00:00.000000"]'],
  ["'23:59:59.999999999'::TIME_NS", '"23:59:59.999999999"'],
  ["'1969-12-31 23:59:59.999'::TIMESTAMP_MS", '"1969-12-31T23:59:59.999"'],
  ["'9999-12-31 23:59:59.999999'::TIMESTAMP", '"9999-12-31T23:59:59.999999"'],
  ["'1700-01-01 00:00:00.000000001'::TIMESTAMP_NS", '"1700-01-01T00:00:00.000000001"'],
  ["'2025-01-01 02:00:00.5+02'::TIMESTAMPTZ", '"2025-01-01T00:00:00.500000Z"'],
  ["['294246-01-01', 'infinity']::TIMESTAMP[]", '["+294246-01-01T00:00:00.000000","Infinity"]'],
  ["'-infinity'::TIMESTAMP_NS", '"-Infinity"'],
  ["INTERVAL '14 months 3 days 4.5 seconds'", '{"months":14,"days":3,"milliseconds":4500}'],
  ["'f0112233-4455-6677-8899-aabbccddeeff'::UUID", '"f0112233-4455-6677-8899-aabbccddeeff"'],
  ["'b'::ENUM('a', 'b')", '"b"'],
  [`['', 'é😀', 'é"\\' || chr(10) || chr(0)]`, '["","é😀","é\\"\\\\\\n\\u0000"]'],
  [`'{\r\n  "é": 1.10,\n  "n": 12345678901234567890\n}'::JSON`, '{"é":1.10,"n":12345678901234567890}'],
  ["'\\x00\\xFF'::BLOB", '"AP8="'],
  ["'POINT(1 2)'::GEOMETRY", '"AQEAAAAAAAAAAADwPwAAAAAAAABA"'],
  [`{'b': 1, '__proto__': 2, '1': 3, 'é"': NULL}`, '{"b":1,"__proto__":2,"1":3,"é\\"":null}'],
  ['[[1, NULL], [], NULL, [2]]', '[[1,null],[],null,[2]]'],
  ["[{'a': [1.50], 'b': 'x'}, NULL, {'a': NULL, 'b': NULL}]", '[{"a":[1.50],"b":"x"},null,{"a":null,"b":null}]'],
  ["MAP {9007199254740993: MAP {'é': 1}, 2: MAP {}, 3: NULL}", '{"9007199254740993":{"é":1},"2":{},"3":null}'],
  ["MAP {{'a': 'é'}: DATE '2020-01-02'}", '{"{\\"a\\":\\"é\\"}":"2020-01-02"}'],
]

for (const version of ['V1', 'V2']) {
  test(`every type arrives exactly, alone and nested, in format ${version}`, async (t) => {
    if (!isInstalled(t, 'duckdb')) return
    const send = await startSending(t)
    const columns = VALUES.map(([sql], index) => `${sql} AS a${index}, [{'v': ${sql}}] AS b${index}`)
    const members = VALUES.map(([, json], index) => `"a${index}":${json},"b${index}":[{"v":${json}}]`)
    // One row is stored plainly, and many alike in a dictionary.
    for (const count of [1, 50]) {
      const write = (path) => writeParquet(path, `SELECT ${columns} FROM range(${count})`, `PARQUET_VERSION ${version}`)
      assert.deepEqual(await send(write), delivered(range(count).map(() => `{${members}}`)))
    }
  })
}

for (const codec of ['uncompressed', 'snappy', 'gzip', 'zstd', 'brotli', 'lz4', 'lz4_raw']) {
  test(`several row groups arrive from a file with the codec ${codec}`, async (t) => {
    if (!isInstalled(t, 'duckdb')) return
    const send = await startSending(t)
    const sql = `SELECT i, if(i % 3 = 0, NULL, 'n' || i) AS s, range(i % 4) AS l, NULL::TEXT AS n FROM range(7000) t(i)`
    const rows = range(7000).map((i) => JSON.stringify({ i, s: i % 3 ? `n${i}` : null, l: range(i % 4), n: null }))
    const write = (path) => writeParquet(path, sql, `COMPRESSION '${codec}', ROW_GROUP_SIZE 2048`)
    assert.deepEqual(await send(write), delivered(rows))
  })
}

test('a file without rows sends nothing, and is no problem', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const send = await startSending(t)
  assert.deepEqual(await send((path) => writeParquet(path, 'SELECT 1 AS a, [1] AS b WHERE false')), delivered([]))
})

test('any nested rows arrive as they were written', async (t) => {
  if (!isInstalled(t, 'duckdb')) return
  const send = await startSending(t)
  // Each arbitrary gives a value's SQL and its JSON.
  const nullable = (values) => fc.option(values, { nil: ['NULL', 'null'] })
  const join = (items) => [0, 1].map((side) => items.map((item) => item[side]).join(','))
  const list = (values) => nullable(fc.array(values, { maxLength: 4 }).map((all) => join(all).map((x) => `[${x}]`)))
  const integer = nullable(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map((n) => [`'${n}'::BIGINT`, `${n}`]))
  const double = fc
    .oneof(
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.integer().map((n) => n / 1000),
    )
    .map((n) => [`'${n}'::DOUBLE`, `${n}`])
  const text = fc
    .string({ unit: 'binary' })
    .map((value) => [`decode(unhex('${Buffer.from(value).toString('hex')}'))`, JSON.stringify(value)])
  const time = fc
    .date({ min: new Date('0001-01-01'), max: new Date('9999-12-31'), noInvalidDate: true })
    .map((date) => [`make_timestamp(${BigInt(+date) * 1000n})`, `"${date.toISOString().slice(0, -1)}000"`])
  const item = fc
    .tuple(list(list(integer)), nullable(double), nullable(text), nullable(time))
    .map((values) => join(values.map(([sql, json], index) => [`f${index}: ${sql}`, `"f${index}":${json}`])))
    .map((sides) => sides.map((side) => `{${side}}`))
  const type = 'STRUCT(f0 BIGINT[][], f1 DOUBLE, f2 TEXT, f3 TIMESTAMP)[]'

  const rows = fc.array(list(nullable(item)), { minLength: 30, maxLength: 60 })
  const property = fc.asyncProperty(rows, fc.constantFrom('V1', 'V2'), async (values, version) => {
    const sql = `FROM (VALUES ${values.map(([value]) => `(${value}::${type})`)}) t(v)`
    const sent = await send((path) => writeParquet(path, sql, `PARQUET_VERSION ${version}`))
    assert.deepEqual(sent, delivered(values.map(([, json]) => `{"v":${json}}`)))
  })
  await fc.assert(property, { seed: 1, numRuns: 6, endOnFailure: true })
})
