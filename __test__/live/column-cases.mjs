// What Snowflake is believed to do with each kind of value. The emulator's tests hold it to these outcomes, and the
// live test compares an account with the emulator.

/** Types about which little is known have tables of their own, so that a refusal of one hides nothing else. */
export const TABLES = {
  plain: {
    columns: {
      WHOLE: 'NUMBER',
      MONEY: 'NUMBER(5,2)',
      REAL_NUMBER: 'FLOAT',
      WORDS: 'VARCHAR',
      SHORT: 'VARCHAR(10)',
      FLAG: 'BOOLEAN',
      DAY: 'DATE',
      CLOCK: 'TIME',
      NTZ: 'TIMESTAMP_NTZ',
      NTZ_MS: 'TIMESTAMP_NTZ(3)',
      LTZ: 'TIMESTAMP_LTZ',
      TZ: 'TIMESTAMP_TZ',
      ANYTHING: 'VARIANT',
      RECORD: 'OBJECT',
      LIST: 'ARRAY',
      BYTES: 'BINARY(6)',
    },
  },
  required: { columns: { NEEDED: 'VARCHAR NOT NULL', FILLED: "VARCHAR NOT NULL DEFAULT 'none'" } },
  evolving: { columns: { NEEDED: 'VARCHAR NOT NULL' }, unknownKeys: 'keep' },
  vectors: { columns: { FLOATS: 'VECTOR(FLOAT, 2)', INTS: 'VECTOR(INT, 2)' } },
  spatial: { columns: { PLACE: 'GEOGRAPHY', SHAPE: 'GEOMETRY' } },
  structured: { columns: { NUMBERS: 'ARRAY(NUMBER)', PAIR: 'OBJECT(a NUMBER)', COUNTS: 'MAP(VARCHAR, NUMBER)' } },
}

export const REJECTED = 'rejected'
export const NULL = 'SQL NULL'
export const NO_COLUMN = 'no such column'

const DIGITS_38 = '12345678901234567890123456789012345678'
const POINT = '{"coordinates":[1,2],"type":"Point"}'

/**
 * By table and column: the JSON that is sent, the outcome as `readOutcomes` writes it, and what `emulator.rows` gives
 * if that is not the value as it was sent.
 */
const VALUES = {
  plain: {
    WHOLE: [
      ['42', '42'],
      ['"42"', '42', 42],
      ['" +1.2e1 "', '12', 12],
      ['"7."', '7', 7],
      ['".5"', '1', 1],
      ['-2.5', '-3', -3],
      ['1e21', '1000000000000000000000'],
      [DIGITS_38, DIGITS_38, DIGITS_38],
      [`"-${DIGITS_38}"`, `-${DIGITS_38}`],
      [`${DIGITS_38}9`, REJECTED],
      ['null', NULL],
      ...['"abc"', '""', '"NaN"', '"0x10"', 'true', '{"a":1}', '[1]'].map((json) => [json, REJECTED]),
    ],
    MONEY: [
      ['100', '100.00'],
      ['999.99', '999.99'],
      ['1.005', '1.01', 1.01],
      ['"-1.005"', '-1.01', -1.01],
      ['-0.004', '0.00', 0],
      ['999.994', '999.99', 999.99],
      ['999.995', REJECTED],
      ['1000', REJECTED],
    ],
    REAL_NUMBER: [
      ['3.14', '3.14'],
      ['"-1.5e3"', '-1500', -1500],
      ['"NaN"', 'NaN', Number.NaN],
      ['"Infinity"', 'Infinity', Infinity],
      ['"-Infinity"', '-Infinity', -Infinity],
      ['"INF"', 'Infinity', Infinity],
      ...['"text"', 'true', '[1,2]'].map((json) => [json, REJECTED]),
    ],
    WORDS: [
      ['"größe 語\\n"', '"größe 語\\n"'],
      ['""', '""'],
      [DIGITS_38, `"${DIGITS_38}"`, DIGITS_38],
      ['true', '"true"', 'true'],
      ['{"a": [1, "b c"]}', JSON.stringify('{"a":[1,"b c"]}'), '{"a":[1,"b c"]}'],
    ],
    SHORT: [
      ['"0123456789"', '"0123456789"'],
      [`"${'😀'.repeat(10)}"`, `"${'😀'.repeat(10)}"`],
      ['[1, 2, 3, 45]', '"[1,2,3,45]"', '[1,2,3,45]'],
      ...['"01234567890"', `"${'😀'.repeat(11)}"`, '{"key":"value"}'].map((json) => [json, REJECTED]),
    ],
    FLAG: [
      ['true', 'true'],
      ['false', 'false'],
      ['"TRUE"', 'true', true],
      ['"no"', 'false', false],
      ['"on"', 'true', true],
      ['"0"', 'false', false],
      ...['0', '1', '42', '"maybe"', '[true]'].map((json) => [json, REJECTED]),
    ],
    DAY: [
      ...['2024-02-29', '0001-01-01', '9999-12-31'].map((day) => [`"${day}"`, day]),
      ...['2024-1-5', '05-Jan-2024', '5-JANUARY-2024', '1/5/2024', '2024-01-05T23:30:00-08:00', '1704456000'].map(
        (text) => [`"${text}"`, '2024-01-05', '2024-01-05'],
      ),
      ...['"2023-02-29"', '"2024-13-01"', '"2024/01/05"', '"10000-01-01"', '"soon"', '19727'].map((json) => [
        json,
        REJECTED,
      ]),
    ],
    CLOCK: [
      ['"13:45:30"', '13:45:30'],
      ['"13:45"', '13:45:00'],
      ['"13:45:30.123456789"', '13:45:30.123456789'],
      ['"1:45:30 PM"', '13:45:30', '13:45:30'],
      ['"12:05 AM"', '00:05:00', '00:05:00'],
      ['"49530"', '13:45:30', '13:45:30'],
      ...['"13:45:30Z"', '"13:45:30+02:00"', '"24:00:00"', '"23:59:60"', '"13:45 PM"', '49530'].map((json) => [
        json,
        REJECTED,
      ]),
    ],
    NTZ: [
      ['"2024-01-15T13:45:30"', '2024-01-15T13:45:30'],
      ['"2024-01-15T13:45:30.123Z"', '2024-01-15T13:45:30.123'],
      ['"2024-01-15 13:45:30.123456789"', '2024-01-15T13:45:30.123456789'],
      ['"1969-12-31T23:59:59.5Z"', '1969-12-31T23:59:59.5'],
      ['"0001-01-01T00:00:00.000Z"', '0001-01-01T00:00:00'],
      ['"9999-12-31T23:59:59.999Z"', '9999-12-31T23:59:59.999'],
      ['"2024-01-15"', '2024-01-15T00:00:00'],
      ['"2024-01-15T13"', '2024-01-15T13:00:00'],
      ...[
        '"2024-01-15T13:45:30+05:00"',
        '"2024-1-15 13:45:30 -0700"',
        '"1/15/2024 13:45:30"',
        '"Mon, 15 Jan 2024 01:45:30 PM +0200"',
        '"Mon Jan 15 13:45:30 +0000 2024"',
        // 21:45:30 in UTC, in each unit.
        '1705355130',
        '1705355130000',
        '1705355130000000',
        '1705355130000000000',
        '"1705355130"',
      ].map((json) => [json, '2024-01-15T13:45:30', '2024-01-15T13:45:30']),
      // 12:00 in UTC, in summer.
      ['1721044800123', '2024-07-15T05:00:00.123', '2024-07-15T05:00:00.123'],
      ...['"soon"', '"2024-02-30T00:00:00"', '"2024-01-15T23:59:60Z"', 'true', '{}'].map((json) => [json, REJECTED]),
    ],
    NTZ_MS: [
      ['"2024-01-15T13:45:30.123Z"', '2024-01-15T13:45:30.123'],
      ['"2024-01-15T13:45:30.123999Z"', '2024-01-15T13:45:30.123', '2024-01-15T13:45:30.123'],
    ],
    LTZ: [
      ['"2024-01-15T13:45:30.123Z"', '2024-01-15T13:45:30.123Z'],
      ['"2024-01-15T13:45:30+05:00"', '2024-01-15T08:45:30Z'],
      ['"2024-01-15T13:45:30"', '2024-01-15T21:45:30Z'],
      ['"2024-03-10T12:00:00"', '2024-03-10T19:00:00Z'],
      ['1705355130000', '2024-01-15T21:45:30Z', '2024-01-15T21:45:30Z'],
      ['"soon"', REJECTED],
    ],
    TZ: [
      ['"2024-01-15T13:45:30.123Z"', '2024-01-15T13:45:30.123Z at offset 0'],
      ['"2024-01-15T13:45:30+05:30"', '2024-01-15T08:15:30Z at offset 330'],
      ['"Mon, 15 Jan 2024 13:45:30 -0330"', '2024-01-15T17:15:30Z at offset -210', '2024-01-15T13:45:30-03:30'],
      ['"soon"', REJECTED],
    ],
    ANYTHING: ['{"a":[1,null]}', '[1]', '1.5', 'true', '"hello"', '"{\\"a\\":1}"', 'null'].map((json) => [json, json]),
    RECORD: [
      ['{"a":1}', '{"a":1}'],
      ['"{\\"a\\":1}"', '{"a":1}', { a: 1 }],
      ['null', NULL],
      ...['"text"', '"[1]"', '[1]', '1'].map((json) => [json, REJECTED]),
    ],
    LIST: [
      ['[1,"a"]', '[1,"a"]'],
      ['"[1,2]"', '["[1,2]"]', ['[1,2]']],
      ['"text"', '["text"]', ['text']],
      ['null', NULL],
    ],
    BYTES: [
      ['"AP8Q"', '00FF10', Buffer.from('00ff10', 'hex')],
      ['"AA=="', '00', Buffer.from([0])],
      ['"DEADBEEF"', '0C4003044105', Buffer.from('0c4003044105', 'hex')],
      ...['"AAAAAAAAAA=="', '"not base64"', '1'].map((json) => [json, REJECTED]),
    ],
  },
  vectors: {
    FLOATS: [['[0.5,-2]', '[0.5,-2]'], ...['[1]', '[1,2,3]', '[1,"a"]'].map((json) => [json, REJECTED])],
    INTS: [['[1,-2]', '[1,-2]'], ...['[1,2.5]', '[1,2147483648]'].map((json) => [json, REJECTED])],
  },
  spatial: { PLACE: [[POINT, POINT]], SHAPE: [[POINT, POINT]] },
  structured: { NUMBERS: [['[1,2]', '[1,2]']], PAIR: [['{"a":1}', '{"a":1}']], COUNTS: [['{"a":1}', '{"a":1}']] },
}

/** Cases about keys: the table, the row's members, the column to look at, the outcome, and the row as it is shown. */
const ROWS = [
  ['plain', '"wHoLe":1', 'WHOLE', '1', { wHoLe: 1 }],
  ['plain', '"WHOLE":1', 'ANYTHING', NULL, { WHOLE: 1 }],
  ['plain', '"EXTRA":1', 'EXTRA', NO_COLUMN, {}],
  ['required', '"FILLED":"a"', 'NEEDED', REJECTED],
  ['required', '"NEEDED":null', 'NEEDED', REJECTED],
  ['required', '"NEEDED":"a"', 'FILLED', '"none"', { NEEDED: 'a', FILLED: 'none' }],
  ['required', '"NEEDED":"a","FILLED":null', 'FILLED', REJECTED],
  ['evolving', '"NEEDED":"a","extra":7', 'EXTRA', '7', { NEEDED: 'a', extra: 7 }],
  ['evolving', '"extra":8', 'NEEDED', NULL, { extra: 8 }],
]

const valueRows = Object.entries(VALUES).flatMap(([table, columns]) =>
  Object.entries(columns).flatMap(([column, cases]) =>
    cases.map(([json, outcome, shown = JSON.parse(json)]) => [
      table,
      `"${column}":${json}`,
      column,
      outcome,
      { [column]: shown },
    ]),
  ),
)

/** Every table also has the column CASE_ID, which holds `id`. */
export const CASES = [...valueRows, ...ROWS].map(([table, members, column, outcome, shown], id) => ({
  id,
  table,
  label: `{${members}} in ${column} (${TABLES[table].columns[column] ?? 'no column'}) of the ${table} table`,
  json: `{"CASE_ID":${id},${members}}`,
  column,
  outcome,
  shown: { CASE_ID: id, ...shown },
}))
