// Dates and numbers in a CSV file: converted where the file settles them, and asked about where it does not.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { range } from '../support/setup.mjs'
import { sendFiles } from './send-support.mjs'

/** A file whose column `v` has these values. `other` is the value of a second column. */
const fileOf = (values, { other = 'x', separator = '\t' } = {}, id = 0) =>
  [['id', 'v', 'other'], ...values.map((value, row) => [`${id}:${row}`, `"${value}"`, `"${other}"`])]
    .map((fields) => fields.join(separator))
    .join('\n')

/** Each case is `[written, sent, form]`. */
async function assertConverted(t, cases, flags) {
  const files = cases.map(([written, , form], id) => fileOf(written, form, id))
  const { rows, problems, stderr } = await sendFiles(t, files, { flags })
  assert.deepEqual(problems, [])
  const byId = new Map(rows.map((row) => JSON.parse(row)).map(({ id, v }) => [id, v]))
  for (const [id, [written, sent = written]] of cases.entries())
    assert.deepEqual(
      written.map((_, row) => byId.get(`${id}:${row}`)),
      sent,
    )
  return stderr
}

const words = (text) => text.split(' ')

test('numbers are converted where the file shows its decimal mark', async (t) => {
  const stderr = await assertConverted(t, [
    [words('1.234 12,5 1.234.567,89 -0,5 7'), words('1234 12.5 1234567.89 -0.5 7')],
    [words('1,234 12.5 1,234,567.80 1,23,456'), words('1234 12.5 1234567.80 123456')],
    [words('1,234 0,125 1,5E+3'), words('1.234 0.125 1.5E+3')],
    [words('1.234 1.234.567'), words('1234 1234567')],
    [['1 234,5', '1\u00a0234', '1\u202f234\u202f567', '\u22121,5'], words('1234.5 1234 1234567 -1.5')],
    [words("1'234.50 1’000"), words('1234.50 1000')],
    [['1.234'], ['1234'], { other: '2,5' }],
    [['1.234'], ['1.234'], { other: '2.5' }],
    [
      [' 1,5 ', ' ', 'n/a', '2,5', 'about 3', '4'],
      ['1.5', null, 'n/a', '2.5', 'about 3', '4'],
    ],
    [
      [...Array(30).fill('NULL'), '1,5'],
      [...Array(30).fill('NULL'), '1.5'],
    ],
    [words('1.5 2,5'), words('1.5 2.5')],
    [words('12,50 3,99'), words('12.50 3.99'), { separator: ',' }],
    [words('1,2 12,5'), words('1.2 12.5'), { separator: ',' }],
  ])
  assert.match(stderr, /note: file0: "v" is read as numbers with a decimal comma/)
})

test('text that only resembles a number or a date is left alone', async (t) => {
  const cases = [
    words('01234 007 +4930123456 12345678901234567890123 1.10 1e5'),
    words('192.168.100.200 10.100.200.123'),
    words('1.2.10 1.10.12 2.0.1'),
    ['555 123 456', '666 123 456'],
    words('01,02 03,04'),
    words('1,2,3 4,5,6,7 1,2'),
    ['flat 3', 'room 12', '25/04/2026', 'gate 7', '1,5'],
    words('20-00-00 40-47-84 01-01-01'),
    words('1001-1-2 4711-2-10'),
    ['2026-03-04', '2026-03-04 13:45:30+01:00', '2026-03-04T13:45:30.123456789Z'],
    [' kept ', 'NULL', '\\N'],
  ]
  assert.equal(
    await assertConverted(
      t,
      cases.map((values) => [values]),
    ),
    '',
  )
})

test('a date or a number that is left as it is written, and could be misread, gets a note', async (t) => {
  const cases = [
    ['flat 3', 'room 12', '03/04/2026', 'gate 7'],
    ['46085', '46086', '03/04/2026'],
    words('<0,05 <0,05 1.250 0,8'),
    ...['10:00-12:00', '2 people', '10', '10:00 onwards', '25:00'].map((rest) => [`03/04/2026 ${rest}`]),
  ]
  const stderr = await assertConverted(
    t,
    cases.map((values) => [values]),
  )
  assert.equal(stderr.match(/"v" .* as on line \d\. Such values are sent as they are written/g).length, cases.length)
})

test('dates are converted where the file shows their order', async (t) => {
  const days = words('2026-04-03 2026-04-25')
  const stderr = await assertConverted(t, [
    [words('03/04/2026 25/04/2026'), days],
    [words('4/3/2026 4/25/2026'), days],
    [words('03-04-2026 25-04-2026'), days],
    [['3. 4. 2026', '25.04.2026'], days],
    [words('2026/04/03 2026.4.25'), days],
    [['9999/12/31'], ['9999-12-31']],
    [['3 Apr 2026', 'April 25, 2026'], days],
    [words('03-APR-2026 2026-04-25'), days],
    [['03/04/2026'], [days[0]], { other: '25/04/2026' }],
    [['03.04.2026'], [days[0]], { separator: ';' }],
    [['03.04.2026'], [days[0]], { other: '2,5' }],
    [words('25/04/2026 04/25/2026 01/01/2026'), words('2026-04-25 2026-04-25 2026-01-01')],
    [words('29/02/2024 29/02/2026 13/01/2026'), words('2024-02-29 29/02/2026 2026-01-13')],
    [
      ['4/25/2026 1:45 PM', '4/3/2026, 12:05:09\u202fAM', '4/3/2026 13:45:30.25 +02:00', '4/3/2026 9:00 UTC'],
      words('2026-04-25T13:45:00 2026-04-03T00:05:09 2026-04-03T13:45:30.25+02:00 2026-04-03T09:00:00Z'),
    ],
    [
      ['25/04/2026 - 10:00', '03/04/2026 10h30', '03/04/2026 at 1 pm', '03/04/2026 10:00 Europe/Berlin'],
      [...words('2026-04-25T10:00:00 2026-04-03T10:30:00 2026-04-03T13:00:00'), '2026-04-03T10:00:00 Europe/Berlin'],
    ],
    [
      ['25/4/2026 1:45:10 p. m.', '3/4/2026 9:00 a.\u00a0m.', 'Jan  3 2026 12:00AM'],
      words('2026-04-25T13:45:10 2026-04-03T09:00:00 2026-01-03T00:00:00'),
    ],
  ])
  assert.match(stderr, /note: file0: "v" is read as dates, day first/)
})

test('the last row of a large file settles its first', async (t) => {
  const { rows } = await sendFiles(t, [`day,amount\n${'03/04/2026,1.234\n'.repeat(100_000)}25/04/2026,"0,5"\n`])
  assert.deepEqual([...new Set(rows)], ['{"day":"2026-04-03","amount":"1234"}', '{"day":"2026-04-25","amount":"0.5"}'])
})

test("every locale's numbers and dates arrive as what they mean", async (t) => {
  const locales = words(
    'en-US en-GB en-IN de-DE de-CH fr-FR es-ES it-IT nl-NL pl-PL pt-BR sv-SE fi-FI cs-CZ ru-RU ja-JP',
  )
  const thousandths = fc.sample(fc.integer({ min: -2e9, max: 2e9 }), { seed: 1, numRuns: 40 })
  const days = range(40).map((index) => new Date(Date.UTC(2020, 0, 1 + 53 * index)))
  const cases = locales.flatMap((locale) => [
    [
      thousandths.map((value) => (value / 1000).toLocaleString(locale, { minimumFractionDigits: 3 })),
      thousandths.map((value) => (value / 1000).toFixed(3)),
    ],
    [
      days.map((day) => day.toLocaleDateString(locale, { timeZone: 'UTC' })),
      days.map((day) => day.toJSON().slice(0, 10)),
    ],
  ])
  await assertConverted(t, cases)
})

test('a column in doubt stops every file before any row is sent, and is named with its line and its flag', async (t) => {
  const cases = [
    [words('01/01/2026 03/04/2026'), /^3: .*day first or month first\. Give --dates dmy or --dates mdy, or --text v /],
    [['03.04.2026'], /^2: .*--dates dmy/],
    [words('25/04/2026 04/25/2026 03/04/2026'), /^4: .*--dates dmy or --dates mdy/],
    [['4/25/26'], /^2: .*years of two digits\. Give --first-year/],
    [['03-Apr-26'], /^2: .*--first-year/],
    [words('7 1.234'), /^3: .*either decimals or thousands\. Give --decimal point or --decimal comma/],
    [words('1,234 5678'), /^2: .*--decimal/],
    [words('1.5 2,5 1.234'), /^4: .*--decimal/],
    [words('1,2 3,4'), /^2: .*commas between digits/, { separator: ',', other: '0.5' }],
    [words('1,2 5 10,12'), /^2: .*could be lists/, { separator: ',' }],
    [words('1,234 12,500 1,23'), /^2: .*either decimals or thousands/],
    [['1.234'], /^2: .*either decimals or thousands/, { separator: ',', other: '2,1' }],
    [['1.234'], /^2: .*either decimals or thousands/, { separator: ';', other: '1.2' }],
    [words('101,102,103 104,105'), /^2: .*could be lists\. Give --decimal point if they are numbers, or --text v /],
    [words('12.345.678 23.456.789 34.567.890'), /^2: .*could be codes\. Give --decimal comma/, { separator: ';' }],
    [words('1,2 3,4 1,2,3'), /^2: .*make no number/],
    [words('2024.1.2 2023.3.14'), /^2: .*dates or versions\. Give --dates ymd/],
    [['03/04/2026 10:00 Europe/Berlin'], /^2: .*--dates dmy/],
  ]
  const files = cases.map(([values, , form]) => fileOf(values, form))
  const { rows, problems, stderr } = await sendFiles(t, ['{"id":1}', ...files])
  assert.deepEqual([rows, problems.length], [[], cases.length])
  for (const [index, { line, message }] of problems.entries()) {
    assert.match(`${line}: ${message}`, cases[index][1])
    assert.match(message, /^The column "v"/)
  }
  assert.doesNotMatch(stderr, /2026|234/)
})

test('a flag settles what is in doubt, and does not overrule what a column shows', async (t) => {
  await assertConverted(
    t,
    [
      [['03/04/2026'], ['2026-04-03']],
      [['03/04/2026'], ['2026-04-03'], { other: '04/25/2026' }],
      [words('03/04/2026 04/25/2026'), words('2026-03-04 2026-04-25')],
      [words('25/04/49 25/04/50 3-Apr-00'), words('2049-04-25 1950-04-25 2000-04-03')],
      [['1.234'], ['1234']],
      [words('1.234 0.5'), words('1.234 0.5')],
      [words('1,2 3,4'), words('1.2 3.4'), { separator: ',', other: '0.5' }],
      [words('1,234 12,500 1,23'), words('1.234 12.500 1.23')],
      [words('12.345.678 23.456.789 34.567.890'), words('12345678 23456789 34567890')],
      [words('101,102,103 104,105')],
    ],
    words('--dates dmy --first-year 1950 --decimal comma'),
  )
  const others = [
    [['03/04/26'], ['2026-03-04']],
    [words('1,234 1.234'), words('1234 1.234')],
    [words('1,234 12,500 1,23'), words('1234 12500 1.23')],
    [words('1,2 10,12'), undefined, { separator: ',' }],
    [words('101,102,103 104,105'), words('101102103 104105')],
  ]
  await assertConverted(t, [[['2024.1.2'], ['2024-01-02']]], words('--dates ymd'))
  await assertConverted(t, others, words('--dates mdy --first-year 1970 --decimal point'))
  await assertConverted(t, [[['03/04/26']], [words('1.234 1,5')]], words('--text V'))
})

test("a spreadsheet's numbers for days get a note", async (t) => {
  const dates = words('order_date ordered_on paidAt Created DOB')
  const names = [...words('zip station format'), ...dates]
  const { stderr } = await sendFiles(t, [`${names}\n${names.map(() => 46085)}\n`])
  const note = /^note: file0: "(\w+)" may hold a spreadsheet's numbers for days.*\n/gm
  assert.equal(stderr.replace(note, '$1 '), `${dates.join(' ')} `)
})
