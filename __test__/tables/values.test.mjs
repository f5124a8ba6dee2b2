// What a declared column sends for each kind of value, and what it refuses.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { runInNewContext } from 'node:vm'
import { defineTable } from 'snowfeed'
import { startConnection } from '../support/connections.mjs'
import { thrown } from '../support/setup.mjs'

const AT = new Date('2026-01-31T23:30:00.120Z')
const LEFT_OUT = Symbol('left out')
const decimal = (text) => ({ toJSON: () => text })
const money = new (class {
  #cents = 150
  toString() {
    return (this.#cents / 100).toFixed(2)
  }
})()

/** By type: pairs of a value and its JSON on the wire, and the values that are refused. */
const CASES = {
  'NUMBER(10,2)': {
    sends: [
      [12.5, '12.5'],
      [-99999999.994, '-99999999.994'],
      [1.005, '1.005'],
      [1e-7, '0'],
      [7n, '7'],
      ['0012.50', '"0012.50"'],
      [' +1.5e3 ', '"1500"'],
      ['-.125', '"-0.13"'],
      [`0.${'3'.repeat(60)}`, '"0.33"'],
      [decimal('1e+2'), '"100"'],
      [money, '"1.50"'],
      [null, 'null'],
    ],
    refuses: [
      1e8,
      99999999.995,
      -1e8,
      '1e8',
      '1e999999999999',
      NaN,
      Infinity,
      'NaN',
      '',
      ' ',
      '1,5',
      '0x10',
      '1 2',
      true,
      {},
      [1],
      AT,
      Buffer.from('1234', 'base64'),
      () => 1,
    ],
  },
  NUMBER: {
    sends: [
      [10n ** 38n - 1n, '9'.repeat(38)],
      [1 - 1e21, `-1${'0'.repeat(21)}`],
      [`-${'9'.repeat(38)}`, `"-${'9'.repeat(38)}"`],
      ['5.000', '"5.000"'],
      [{ low: -1, high: -1, unsigned: true }, '"18446744073709551615"'],
      [{ $numberDecimal: '1.2E+3' }, '"1200"'],
    ],
    refuses: [10n ** 38n, 1e38, 1.5, '0.5', 1e-30, decimal('1.000000000000000000000001'), { low: 1, high: 2 }],
  },
  'NUMBER(3,3)': {
    sends: [
      [0.9994, '0.9994'],
      [0, '0'],
    ],
    refuses: [0.9995, 1],
  },
  'NUMBER(38,30)': { sends: [[1e-7, '0.0000001']], refuses: [1e8] },
  FLOAT: {
    sends: [
      [1.5, '1.5'],
      [1e300, '1e+300'],
      [NaN, '"NaN"'],
      [Infinity, '"Infinity"'],
      [-Infinity, '"-Infinity"'],
      ['-inf', '"-Infinity"'],
      ['2.5', '2.5'],
      [3n, '3'],
    ],
    refuses: ['text', '', '1e999', [1], {}, false],
  },
  'VARCHAR(7)': {
    sends: [
      ['😀'.repeat(7), `"${'😀'.repeat(7)}"`],
      [12, '"12"'],
      [5n, '"5"'],
      [true, '"true"'],
      [{ a: 1n }, '{"a":1}'],
      [new Set(['😀é😀']), '["😀é😀"]'],
      [Buffer.from('hi'), '"aGk="'],
    ],
    refuses: ['12345678', '😀'.repeat(8), 12345678, { a: 12 }, ['\n\n'], AT, Symbol('a')],
  },
  CHAR: { sends: [['é', '"é"']], refuses: ['ab'] },
  VARCHAR: {
    sends: [
      [AT, '"2026-01-31T23:30:00.120Z"'],
      [new URL('http://a/'), '"http://a/"'],
    ],
    refuses: [() => 'a'],
  },
  BOOLEAN: {
    sends: [
      [false, 'false'],
      [0, 'false'],
      [1, 'true'],
      [1n, 'true'],
      ['no', 'false'],
      ['ON', 'true'],
    ],
    refuses: [2, -1, 0.5, NaN, 'maybe', '', [], {}],
  },
  DATE: {
    sends: [
      ['2026-01-31', '"2026-01-31"'],
      ['2024-02-29', '"2024-02-29"'],
      [AT, '"2026-01-31"'],
      [AT.getTime(), '"2026-01-31"'],
      ['2026-01-31T23:30:00-08:00', '"2026-01-31"'],
      ['17-DEC-1980', '"1980-12-17"'],
      ['3/4/2026', '"2026-03-04"'],
      [runInNewContext('new Date(0)'), '"1970-01-01"'],
    ],
    refuses: [
      '2026-02-29',
      '1900-02-29',
      '2026-04-31',
      '2026-13-01',
      '2026-00-10',
      '25/12/2026',
      '12/31/19',
      '2026/01/31',
      '1-Foo-2026',
      'today',
      '',
      20260131,
      new Date(8.64e15),
      true,
    ],
  },
  TIME: {
    sends: [
      ['13:45:30', '"13:45:30"'],
      ['9:05', '"09:05:00"'],
      ['12:01:02.5 AM', '"00:01:02.5"'],
    ],
    refuses: [
      '13:45:30Z',
      '13:45:30+02:00',
      '24:00:00',
      '13:60',
      '13:00 PM',
      '23:59:60',
      'noon',
      '134530',
      '12',
      AT,
      1345,
    ],
  },
  TIMESTAMP_NTZ: {
    sends: [
      [AT, '"2026-01-31T23:30:00.120Z"'],
      [AT.getTime(), '"2026-01-31T23:30:00.120Z"'],
      [BigInt(AT.getTime()), '"2026-01-31T23:30:00.120Z"'],
      [String(AT.getTime()), '"2026-01-31T23:30:00.120Z"'],
      [AT.getTime() + 0.25, '"2026-01-31T23:30:00.12025Z"'],
      [1e11, '"1973-03-03T09:46:40.000Z"'],
      ['2026-01-31 13:45:30', '"2026-01-31 13:45:30"'],
      ['2026-01-31', '"2026-01-31T00:00:00"'],
      ['2026-02-01T05:00:00.123456789+05:30', '"2026-01-31T23:30:00.123456789Z"'],
      ['2026-02-01T00:30:00+01:00[Europe/Paris]', '"2026-01-31T23:30:00Z"'],
      [AT.toUTCString(), '"2026-01-31T23:30:00Z"'],
      ['Mon Jul 08 18:09:51 -0100 2013', '"2013-07-08T19:09:51Z"'],
    ],
    refuses: [
      1_769_902_200,
      1e11 - 1,
      '1769902200',
      '20260131134530',
      '2026-01-31T10:00:00[America/New_York]',
      0,
      -1e12,
      AT.getTime() * 1000,
      NaN,
      '2026-01-31T25:00:00',
      '2026-01-31T10:00:00+99:00',
      '9999-12-31T23:59:59-01:00',
      String(AT),
      {},
    ],
  },
  TIMESTAMP_TZ: {
    sends: [
      ['2026-02-01T05:00:00+05:30', '"2026-02-01T05:00:00+05:30"'],
      ['2026-2-1 5:00 -0800', '"2026-02-01T05:00:00-08:00"'],
      [AT.getTime(), '"2026-01-31T23:30:00.120Z"'],
    ],
    refuses: [1_769_902_200, '2026-02-30T05:00:00+05:30'],
  },
  VARIANT: {
    sends: [
      [null, LEFT_OUT],
      [decimal(null), LEFT_OUT],
      ['{"a":1}', '"{\\"a\\":1}"'],
      [{ a: null, b: 2n }, '{"a":null,"b":2}'],
      [0, '0'],
    ],
    refuses: [() => 1],
  },
  OBJECT: {
    sends: [
      [{ a: 1 }, '{"a":1}'],
      [new Map([['a', 1]]), '{"a":1}'],
      ['{ "a": 1,\n"a": 12345678901234567890.0 }', '{"a":12345678901234567890.0}'],
      [null, 'null'],
    ],
    refuses: ['[1]', 'null', '{', 'text', [1], new Set(), 1, true, AT, Buffer.from('{}')],
  },
  ARRAY: {
    sends: [
      [[1, 'a'], '[1,"a"]'],
      [new Set([1]), '[1]'],
      [new Int16Array([-1]), '[-1]'],
      [new Uint8Array([1, 2]), '[1,2]'],
    ],
    refuses: ['[1,2]', 1, {}, new Map(), true],
  },
  'BINARY(2)': {
    sends: [
      [Buffer.from('hi'), '"aGk="'],
      [new Uint8Array([104]).buffer, '"aA=="'],
      [Buffer.from('hi').toJSON(), '"aGk="'],
    ],
    refuses: ['6869', 'aGk=', [104], 1, Buffer.from('hi!'), { type: 'Buffer', data: [256] }],
  },
  'VECTOR(FLOAT, 2)': {
    sends: [
      [[1, 0.5], '[1,0.5]'],
      [new Float32Array([1, 0.5]), '[1,0.5]'],
    ],
    refuses: [[1], [1, 2, 3], [1, NaN], [1, '2'], [1, null], [1, 1e39], new Array(2), '[1,2]'],
  },
  'VECTOR(INT, 2)': {
    sends: [[new BigInt64Array([1n, -2n]), '[1,-2]']],
    refuses: [
      [1, 0.5],
      [1, 2 ** 31],
    ],
  },
  GEOGRAPHY: {
    sends: [
      ['POINT(1 2)', '"POINT(1 2)"'],
      [{ type: 'Point' }, '{"type":"Point"}'],
      [5, '5'],
    ],
    refuses: [],
  },
  'ARRAY(INT)': { sends: [['anything', '"anything"']], refuses: [] },
  'VARIANT NOT NULL': { sends: [[false, 'false']], refuses: [null, undefined] },
  "VARCHAR NOT NULL DEFAULT 'a'": { sends: [[undefined, LEFT_OUT]], refuses: [null] },
}

for (const [type, { sends, refuses }] of Object.entries(CASES)) {
  test(type, async (t) => {
    const { connection, emulator } = await startConnection(t)
    const table = defineTable('T', { V: type })
    const channel = connection.table(table)
    for (const V of refuses) {
      const error = thrown(() => assert.fail(channel.appendRow({ V }) ?? `It took ${inspect(V)}`))
      assert.deepEqual(
        [error.errorCode, error.column, error.outcome],
        ['InvalidArgument', 'V', 'not-stored'],
        error.message,
      )
      assert.ok(error.message.includes(type.replace(/ DEFAULT.*/, '')), error.message)
      assert.equal(table['~standard'].validate({ V }).issues[0].message, error.message)
    }
    const rows = sends.map(([V]) => ({ V }))
    await channel.appendRowsWithWait(rows)
    const expected = sends.map(([, json]) => (json === LEFT_OUT ? '{}' : `{"V":${json}}`))
    assert.deepEqual(emulator.rows('T', { raw: true }), expected)
    for (const row of rows) assert.deepEqual(table['~standard'].validate(row), { value: row })
  })
}

test('text of millions of characters is refused without being quoted', async (t) => {
  const { connection } = await startConnection(t)
  const long = 2_000_000
  const texts = [
    `1${'0'.repeat(long)}x`,
    `${' '.repeat(long)}x`,
    `2026-01-31${'['.repeat(long)}`,
    `1-${'a'.repeat(long)}`,
  ]
  for (const type of ['NUMBER(10,2)', 'FLOAT', 'BOOLEAN', 'DATE', 'TIME', 'TIMESTAMP_TZ', 'OBJECT', 'VARCHAR(9)']) {
    const channel = connection.table(defineTable(`"${type}"`, { V: type }))
    for (const V of texts) assert.ok(thrown(() => channel.appendRow({ V })).message.length < 300)
  }
})
