// What a sample's types follow from besides JSON values: the text of a CSV file, --type and --time.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { runCli } from '../support/cli.mjs'
import { emulate } from '../support/setup.mjs'
import { assertRefused, initialised } from './init-folder.mjs'

const SAMPLE = ['--sample', '-']
const typesOf = ({ read }) =>
  Object.fromEntries([...read('tables.mjs').matchAll(/^ {2}(\w+): '(.*)',$/gm)].map(([, ...pair]) => pair))
const timeOf = ({ read }) => /time: '(\w+)'/.exec(read('tables.mjs'))?.[1]

test('the types of a CSV sample follow from its text, and the file then loads into that table', async (t) => {
  const cases = {
    zip: ['01234', '90210', 'STRING'],
    phone: ['+4930123', '+4930124', 'STRING'],
    count: ['1.234.567', '-7', 'NUMBER(38, 0)'],
    price: ['1.234,5', 'NaN', 'FLOAT'],
    exact: ['0,12345678901234567890', '1', 'STRING'],
    active: ['TRUE', 'false', 'BOOLEAN'],
    day: ['03.04.2026', '25.04.2026', 'DATE'],
    local: ['03.04.2026 13:45', '', 'TIMESTAMP_NTZ'],
    zoned: ['2026-04-03T13:45:00Z', '2026-04-03T13:45:00+02:00', 'TIMESTAMP_TZ'],
    mixed: ['1', 'n/a', 'STRING'],
    money: ['$5', '$6', 'STRING'],
    empty: ['', '', 'STRING'],
    code: ['12E3', '45E6', 'STRING'],
    tiny: ['1e-05', '1,5E3', 'FLOAT'],
    version: ['1.1', '1.10', 'STRING'],
  }
  const column = (index) => Object.values(cases).map((values) => values[index])
  const csv = [Object.keys(cases), column(0), column(1)].map((fields) => fields.join(';')).join('\r\n')
  const project = await initialised(t, [...SAMPLE, '--table', 'DB.PUBLIC.EVENTS'], csv)
  const columns = typesOf(project)
  assert.deepEqual([Object.values(columns), timeOf(project)], [column(2), 'local'])
  assert.match(project.stderr, /"money" looks like amounts with a currency/)
  assert.match(project.stderr, /"version" has values that differ only in a last zero.*--type '?version=FLOAT/)

  const emulator = await emulate(t, { tables: [{ name: 'EVENTS', columns }] })
  project.write('emulator.json', JSON.stringify(emulator.properties))
  const args = ['send', '--tables', 'tables.mjs', '--profile', join(project.cwd, 'emulator.json')]
  const { code, stderr } = await runCli(args, { cwd: project.cwd, input: csv })
  assert.equal(code, 0, stderr)
  const [{ zip, count, day }, second] = emulator.rows('EVENTS')
  assert.deepEqual([zip, Number(count), day, second.zip], ['01234', 1234567, '2026-04-03', '90210'])
})

test('init asks about a column in doubt as send does, and a flag or a type settles it', async (t) => {
  const csv = 'id,day\n1,03/04/2026\n'
  await assertRefused(t, SAMPLE, csv, 1, /<stdin>:2: The column "day" .*--dates dmy/)
  assert.equal(typesOf(await initialised(t, [...SAMPLE, '--dates', 'mdy'], csv)).day, 'DATE')
  assert.equal(typesOf(await initialised(t, [...SAMPLE, '--type', 'day=VARCHAR(10)'], csv)).day, 'VARCHAR(10)')
  await assertRefused(t, SAMPLE, 'id,n\n1,2\n3\n4,5\n', 1, /:3: This row has 1 field/)
})

const TIMES = {
  id: 1767225600,
  ms: 1767225600000,
  tweeted: 'Tue Dec 06 22:21:26 +0000 2011',
  created_at: 1767225600,
  iso: '2026-01-01T00:00:00Z',
}

test('a time that is not ISO 8601 gets a note, and --time or --type makes it a timestamp', async (t) => {
  const plain = await initialised(t, SAMPLE, JSON.stringify(TIMES))
  assert.equal(timeOf(plain), 'iso')
  assert.match(plain.stderr, /"ms" looks like a time in milliseconds.*--type ms=TIMESTAMP_TZ, or --time ms/)
  assert.match(plain.stderr, /"tweeted" looks like a time, but is STRING/)
  assert.match(plain.stderr, /"created_at" looks like a time in seconds/)
  assert.doesNotMatch(plain.stderr, /"id" looks like|2011/)

  const flags = ['--time', 'MS', '--type', 'tweeted=TIMESTAMP_NTZ', '--type', 'id=NUMBER(5) NOT NULL']
  const chosen = await initialised(t, [...SAMPLE, ...flags], JSON.stringify(TIMES))
  const { id, ms, tweeted } = typesOf(chosen)
  assert.deepEqual([id, ms, tweeted, timeOf(chosen)], ['NUMBER(5) NOT NULL', 'TIMESTAMP_TZ', 'TIMESTAMP_NTZ', 'ms'])
  assert.match(chosen.stderr, /<stdin>:1: row\.id does not fit NUMBER\(5/)
})

test('a wrong --time or --type is named', async (t) => {
  for (const [args, message] of [
    [[...SAMPLE, '--time', 'nope'], /--time "nope" is not a top-level field/],
    [[...SAMPLE, '--time', 'id'], /--time "id" must hold dates.*--type id=TIMESTAMP_TZ/],
    [[...SAMPLE, '--type', 'nope=INT'], /--type "nope" is not a top-level field/],
    [[...SAMPLE, '--type', 'id=VARCHR'], /nearest is VARCHAR/],
    [[...SAMPLE, '--type', 'id'], /COLUMN=TYPE/],
    [['--template', 'sensors', '--time', 'id'], /--time goes with --sample/],
  ]) {
    await assertRefused(t, args, JSON.stringify(TIMES), 2, message)
  }
})

test('a wrapper gets a hint, and --rows-at designs the table from its rows', async (t) => {
  const wrapper = '{"data":[{"id":1}]}'
  assert.match((await initialised(t, SAMPLE, wrapper)).stderr, /--rows-at data/)
  assert.deepEqual(typesOf(await initialised(t, [...SAMPLE, '--rows-at', 'data'], wrapper)), { id: 'NUMBER(38, 0)' })
})

test('numbers with millions of zeros are typed', async (t) => {
  // In quadratic time this would take hours, and the command would be killed.
  const zeros = '0'.repeat(3e6)
  const json = await initialised(
    t,
    SAMPLE,
    `{"a":1.${zeros}1,"b":1.5${zeros},"c":1${zeros},"d":"${'\\\\'.repeat(3e6)}"}`,
  )
  assert.deepEqual(Object.values(typesOf(json)), ['VARIANT', 'FLOAT', 'VARIANT', 'STRING'])
  const csv = await initialised(t, SAMPLE, `a,b\n1.5,2\n1.${zeros}1,1${zeros}x\n`)
  assert.deepEqual(Object.values(typesOf(csv)), ['STRING', 'STRING'])
})
