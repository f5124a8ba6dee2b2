// How a CSV file is laid out and encoded. Its values are in send-csv-values.test.mjs.
import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { emulatedProject } from '../support/cli.mjs'
import { range, temporaryDirectory } from '../support/setup.mjs'
import { SEND, sendFiles, sortedJson, zstdFrame } from './send-support.mjs'

const ROWS = [
  { zip: '01234', name: 'Müller, “Anna”', amount: '12.5', note: null },
  { zip: '90210', name: 'a;b|c\td "e"', amount: '-3', note: 'two\nlines €' },
  { zip: '00501', name: 'Bob', amount: '0.25', note: 'x' },
]
const TABLE = [Object.keys(ROWS[0]), ...ROWS.map((row) => Object.values(row).map((value) => value ?? ''))]

const quoted = (field) => `"${field.replaceAll('"', '""')}"`
function csv({ separator = ',', end = '\n', table = TABLE, quotesAll = false } = {}) {
  const write = (field) => (quotesAll || /["\r\n]/.test(field) || field.includes(separator[0]) ? quoted(field) : field)
  return table.map((fields) => fields.map(write).join(separator) + end).join('')
}

const utf16 = (text) => Buffer.from(text, 'utf16le')
const latin1 = (text) => Buffer.from(text, 'latin1')
const windows1252 = (text) => latin1(text.replace('“', '\x93').replace('”', '\x94').replace('€', '\x80'))
const linesAndMessages = (problems) => problems.map(({ line, message }) => `${line}: ${message}`)

const VARIANTS = {
  commas: csv(),
  semicolons: csv({ separator: ';' }),
  tabs: csv({ separator: '\t' }),
  bars: csv({ separator: '|' }),
  'a space after each comma': csv({ separator: ', ' }),
  'every field in quotes': csv({ quotesAll: true, separator: ';' }),
  CRLF: csv({ end: '\r\n' }),
  CR: csv({ end: '\r' }),
  'two CRs before each LF': csv({ end: '\r\r\n' }),
  'no last line end': csv().trimEnd(),
  'an end-of-file mark': `${csv()}\x1a`,
  'a sep line': `sep=^\r\n${csv({ separator: '^' })}`,
  'a mark and a quoted sep line': `\ufeff"sep=;"\n${csv({ separator: ';' })}`,
  'a title': `Orders, by zip\n\n${csv({ separator: ';' })}`,
  'a title that a spreadsheet has padded': `Orders,,,\n,,,\n${csv()}`,
  'details of the export': `Exported by,Anna\nDate,2026-01-31\n\n${csv()}`,
  'comments above the header': `# Orders\n# "Q1\n${csv()}`,
  'a bare comment mark among comments with commas': `# Orders, by zip, all\n#\n# Q1\n${csv()}`,
  'comments with no space after the mark': `#Orders by zip, name, amount, note\n#Q1\n${csv()}`,
  'names of groups above the header': `Customer,,Order,\n${csv()}`,
  "a bank's details above the header": `Konto;Giro\nSaldo;12,50;EUR\n\n${csv({ separator: ';' })}`,
  'a long notice above the header': `${'Use of this is restricted.\n'.repeat(25)}\n${csv()}`,
  'dashes below the names': csv({ table: TABLE.toSpliced(1, 0, ['---', '----', '------', '-']) }),
  'empty rows': csv({ table: [[''], ...TABLE.flatMap((row) => [row, [''], ['  '], ['', '', '', '']])] }),
  'a separator at the end of each line': csv({ table: TABLE.map((row) => [...row, '']) }),
  'a separator at the end of each row': csv({ table: TABLE.map((row, at) => (at ? [...row, ''] : row)) }),
  'a separator at the end of the header': csv({ table: TABLE.map((row, at) => (at ? row : [...row, ''])) }),
  'an empty first column': csv({ table: TABLE.map((row) => ['', ...row]) }),
  'spaces around the names': csv({ table: TABLE.map((row, at) => (at ? row : row.map((name) => `${name} `))) }),
  'joined files': TABLE.slice(1)
    .map((row) => `\ufeff${csv({ table: [TABLE[0], row] })}`)
    .join(''),
  'UTF-16LE with a mark': utf16(`\ufeff${csv({ separator: '\t', end: '\r\n' })}`),
  'UTF-16BE with a mark': utf16(`\ufeff${csv()}`).swap16(),
  'UTF-16LE without a mark': utf16(csv()),
  'Windows-1252': windows1252(csv({ separator: ';' })),
  'Windows-1252 after a megabyte of ASCII': windows1252(csv().replace('\n', '\n'.repeat(2 ** 20 - 100))),
  'gzip around UTF-16': gzipSync(utf16(`\ufeff${csv()}`)),
  zstd: zstdFrame(csv()),
}

for (const extension of ['', '.CSV']) {
  test(`a table arrives the same however it was saved, with the extension "${extension}"`, async (t) => {
    const { rows, problems } = await sendFiles(t, Object.values(VARIANTS), { extension })
    const names = Object.keys(VARIANTS)
    assert.deepEqual(
      problems.map(({ file, message }) => `${names[/\d+/.exec(file)]}: ${message}`),
      [],
    )
    assert.deepEqual(rows, sortedJson(names.flatMap(() => ROWS)))
  })
}

test('any text survives as a field, with any separator and line end', async (t) => {
  const field = fc.string({ unit: fc.constantFrom(...'ab é😀,;|\t"\r\n\\{['), maxLength: 8 })
  const file = fc.record({
    body: fc.array(fc.tuple(field, field), { minLength: 1 }),
    separator: fc.constantFrom(...',;|\t'),
    end: fc.constantFrom('\n', '\r\n', '\r'),
    quotesAll: fc.boolean(),
  })
  const files = fc.sample(file, { seed: 1, numRuns: 200 })
  const tableOf = (body) => [['id', 'a', 'b'], ...body.map((fields, id) => [String(id), ...fields])]
  const contents = files.map(({ body, ...form }) => csv({ ...form, table: tableOf(body) }))
  const expected = files.flatMap(({ body }) =>
    body.map(([a, b], id) => ({ id: String(id), a: a || null, b: b || null })),
  )
  const { rows, problems } = await sendFiles(t, contents, { extension: '.csv' })
  assert.deepEqual([problems, rows], [[], sortedJson(expected)])
})

test('rows and line numbers do not depend on where a read ends', async (t) => {
  const tail = '"é\r\n""",2\r\n3\r\n'
  const files = range(tail.length + 2).map((shift) => `a,b\r\n${'x'.repeat(128 * 1024 - 9 - shift)},1\r\n${tail}`)
  const { rows, problems } = await sendFiles(t, files)
  assert.equal(rows.filter((row) => row === '{"a":"é\\r\\n\\"","b":"2"}').length, files.length)
  assert.deepEqual(new Set(problems.map(({ line }) => line)), new Set([5]))
})

test('standard input may be CSV, and its copy leaves nothing behind', async (t) => {
  const { emulator, run } = await emulatedProject(t)
  const TMPDIR = temporaryDirectory(t)
  const input = gzipSync(csv({ table: [TABLE[0], ...range(5000).flatMap(() => TABLE.slice(1))] }), { level: 0 })
  assert.equal((await run(SEND, { input, env: { TMPDIR } })).code, 0)
  assert.deepEqual(emulator.rows('EVENTS', { raw: true }).sort(), sortedJson(range(5000).flatMap(() => ROWS)))
  assert.deepEqual(readdirSync(TMPDIR), [])
  assert.match((await run(SEND, { input, env: { TMPDIR: `${TMPDIR}/absent` } })).stderr, /must be copied.*Set TMPDIR/)
})

test('a file of one column needs its extension, or --separator', async (t) => {
  const file = 'name\nAnna\na;b\nBob\n'
  const expected = sortedJson([{ name: 'Anna' }, { name: 'a;b' }, { name: 'Bob' }])
  assert.deepEqual((await sendFiles(t, [file], { extension: '.csv' })).rows, expected)
  assert.deepEqual((await sendFiles(t, [file], { flags: ['--separator', 'tab'] })).rows, expected)
  assert.match((await sendFiles(t, [file])).problems[0].message, /--separator/)
})

test('a bad row is named by its line, and the others are sent', async (t) => {
  const file = 'id,name\n1,é\n2\n3,Smith, John\n4,"open\n5,"a"b\n"6\n",x,\n7,\0\n8,ü\nTotal,36\n'
  const { rows, problems } = await sendFiles(t, [Buffer.from(file).map((byte) => byte || 0xff)], { extension: '.csv' })
  assert.deepEqual(rows, ['{"id":"1","name":"é"}', '{"id":"8","name":"ü"}'])
  const expected = [
    /^3: This row has 1 field, and should have 2/,
    /^4: This row has 3 fields/,
    /^5: A quoted field is not closed/,
    /^6: A quoted field .* goes on after its closing quote/,
    /^7: This row has 3 fields.* Lines 7 to 8 were skipped/,
    /^9: .*not valid UTF-8/,
    /^11: .*looks like a total/,
  ]
  assert.equal(problems.length, expected.length)
  for (const [index, text] of linesAndMessages(problems).entries()) assert.match(text, expected[index])
})

test('a quote that is never closed does not swallow the rows after it', async (t) => {
  const { rows, problems } = await sendFiles(t, ['id,note\n1,"a\n2,b\n3,"c"\n4,"d\n5,e\n'])
  assert.deepEqual([rows.map((row) => JSON.parse(row).note), problems.map(({ line }) => line)], [[...'bce'], [2, 5]])
})

test("in a database's TSV, a quote is an ordinary character", async (t) => {
  const { rows, stderr } = await sendFiles(t, ['id\tnote\n1\t"Hi" she said\n2\t"so"\n3\t"open\n4\t5" disk\n'])
  assert.deepEqual(
    rows.map((row) => JSON.parse(row).note),
    ['"Hi" she said', '"so"', '"open', '5" disk'],
  )
  assert.match(stderr, /quotes do not pair up/)
})

test('a CSV file that holds JSON is CSV, and JSON in a file named so is JSON', async (t) => {
  const files = ['id,doc\n1,"[\n{\n""a"":1}]"\n', '[id],[doc]\n2,x\n', 'doc\tid\n{"a":1}\t3\n', '{"id":4,"a":1}\n']
  const { rows } = await sendFiles(t, files, { extension: '.csv' })
  const expected = [
    { id: '1', doc: '[\n{\n"a":1}]' },
    { '[id]': '2', '[doc]': 'x' },
    { doc: '{"a":1}', id: '3' },
  ]
  assert.deepEqual(rows, sortedJson([...expected, { id: 4, a: 1 }]))
})

test('years may name columns', async (t) => {
  assert.deepEqual((await sendFiles(t, ['land,2025,2026\nFR,1,2\n'])).rows, ['{"land":"FR","2025":"1","2026":"2"}'])
})

test('a header that cannot be used is named, and no file is sent', async (t) => {
  const cases = [
    ['id,name,ID,name\n1,a,2,b\n', /^1: Columns 1 and 3 are both named "ID", since Snowflake ignores case/, /2 and 4/],
    [',name,city\n0,a,b\n', /^1: Column 1 has values and no name/],
    [`a,${'n'.repeat(256)}\nx,y\n`, /column 2 is longer than 255/],
    ['1,secret,secret\n2,b,c\n', /^1: .*looks like values.*--header-line 1/],
    ['secret@example.com,Anna\nb@example.com,Bob\n', /looks like values/],
    ...['2026-01-01 10:00:00 UTC', '17-DEC-1980', 'April 3, 2026', '.50', 'R$ 5'].map((value) => [
      `secret;${value}\nx;${value}\n`,
      /^1: .*looks like values/,
    ]),
    ['a,b\nx,y\nb,a\ny,x\n', /^3: .*header of another table/],
    [`day,users\n${'1,5\n'.repeat(300)}day,new users\n1,2\n`, /^302: .*header of another table/],
    [`region,units\n${'a,5\n'.repeat(300)}\nproduct,price\nb,2\n`, /^303: .*header of another table/],
    [`a,b\n${'x,5\n'.repeat(300)}\nc,Q1\ny,2\n`, /^303: .*header of another table/],
    ...[
      'Returns,,\nd,e,f\ny,2,3',
      '2026 returns\n#\nd,e,f\ny,2,3',
      'd,e,\ny,2,',
      ',Q1,Q2\ny,2,3',
      'd,2025,2026\ny,2,3',
    ].map((second) => [`a,b,c\n${'x,5,6\n'.repeat(300)},,\n${second}\n`, /^30\d: .*header of another table/]),
    ...['mount,used,free', 'region,<65,>=65'].map((names) => [
      `Use,March,all\n${names}\nx,1,2\n`,
      /^2: .*second header/,
    ]),
    [`id,note\n1,late\n${'2,\n'.repeat(12)}\na,b,c\n${'1,x,2\n'.repeat(30)}`, /^16: .*header/],
    ['Lab,North\nsample,lead\nA,<0.5\nB,<0.5\nC,1.2\n', /^2: .*second header/],
    [`a,b,c\n${'1,x,y\n'.repeat(4)}\nd,e,f,g\n${'z,1,2,3\n'.repeat(9)}`, /^7: .*header/],
    [`a,b,c,\n${'1,x,y,\n'.repeat(150)},,,\nd,e,f,g\nz,1,2,3\n`, /^1: Column 4 has values and no name/],
    ...[1, 100].map((rows) => [
      `a,b,\n${'x,1,\n'.repeat(rows)}y,lost,check this\n${'z,1,\n'.repeat(5)}`,
      /^1: Column 3 has values and no name/,
    ]),
    ['By,Anna\n\nteam,pending\nA,1\nB,4\n', /^3: .*second header/],
    ['"id,name\nx,y\nz,w\n', /^1: The header cannot be read/],
    ['id,weight,price\n,kg,$\n1,2,3\n', /^2: .*second header, or like units.*--header-line 1-2/],
    ['By,Anna\n\nid,name\n1,x\n', /^3: .*second header.*--header-line 3/],
    ['a;b|c\nd;e|f\n', /^1: Both ";" and "\|".*--separator/],
    ['name,city,,\nAnna,Berlin,red,big\nBob,Paris,blue,small\n', /^1: .*could be a title.*line 2.*--header-line 1/],
    ['name,city\nAnna,Berlin,red,big\nBob,Paris,blue,small\n', /^1: .*could be a title/],
  ]
  const { rows, problems, stderr } = await sendFiles(t, ['{"id":1}', ...cases.map(([content]) => content)])
  assert.deepEqual(rows, [])
  const [found, expected] = [linesAndMessages(problems), cases.flatMap(([, ...messages]) => messages)]
  for (const [index, message] of expected.entries()) assert.match(found[index], message)
  assert.equal(found.length, expected.length)
  assert.match(stderr, /Nothing was sent/)
  assert.doesNotMatch(stderr, /secret/)
})

test('a table of words finds its header below a title, comments and empty rows', async (t) => {
  const table = 'name,city,land\nAnna,Bonn,DE\nBob,Lyon,FR\n'
  const files = [
    `Customers\n${table}`,
    `Customers,,\n${table}`,
    `Customers\n${table.replaceAll(',', '\t')}`,
    `Customers, north\n\n${table}`,
    `# source: a, b\n${table}`,
    `Staff list\n${table.replaceAll(',', ';')}`,
    table.replace('\n', '\n\n'),
    table.replaceAll('\n', '\n\n'),
    table.replace('DE\n', 'DE\n\n'),
  ]
  const { rows, problems } = await sendFiles(t, files, { extension: '.csv' })
  const expected = [
    { name: 'Anna', city: 'Bonn', land: 'DE' },
    { name: 'Bob', city: 'Lyon', land: 'FR' },
  ]
  assert.deepEqual([problems, rows], [[], sortedJson(files.flatMap(() => expected))])
})

test("a statement's details are skipped although they are all numbers and dates", async (t) => {
  const details = 'Account,Giro\nNo.,123\nDate,2026-01-31\nIn,5\nOut,4\n'
  const { rows } = await sendFiles(t, [`${details}\na,b,c,d\n${'x,1,2,3\n'.repeat(9)}`])
  assert.deepEqual(rows, Array(9).fill('{"a":"x","b":"1","c":"2","d":"3"}'))
})

test('commas in a title, a comment or a name do not hide the table', async (t) => {
  const files = ['Umsatz, Januar\nArtikel;Preis, EUR\nApfel;1,5\n', '# a, b\n# c, d\nArtikel,"Preis, EUR"\nApfel,1.5\n']
  const { rows } = await sendFiles(t, files, { extension: '.csv' })
  assert.deepEqual(rows, Array(2).fill('{"Artikel":"Apfel","Preis, EUR":"1.5"}'))
})

test('a layout in doubt is asked about, and each flag that the message names settles it', async (t) => {
  const people = 'name,city\nAnna,Bonn\nBob,Lyon\n'
  const [anna, bob] = [
    { name: 'Anna', city: 'Bonn' },
    { name: 'Bob', city: 'Lyon' },
  ]
  const strayQuotes = 'id\tnote\n1\t"so\n2\t5"\n'
  for (const [content, flag, ...expected] of [
    ['name\nSmith, John\nDoe, Jane\n', '--header-line 1', { name: 'Smith, John' }, { name: 'Doe, Jane' }],
    ['tags\na;b;c\nd;e;f\n', '--header-line 1', { tags: 'a;b;c' }, { tags: 'd;e;f' }],
    ['price\n1,5\n2,25\n', '--header-line 1', { price: '1.5' }, { price: '2.25' }],
    ['Ages\nage\n3\n4\n', '--header-line 2', { age: '3' }, { age: '4' }],
    [`Customers\n${people}`, '--header-line 2', anna, bob],
    [`Customers,Q1\n\n${people}`, '--header-line 3', anna, bob],
    [`Report,Customers\nOwner,Cy\n\n${people}`, '--header-line 4', anna, bob],
    [`# source: a, b\n# units: m, s\n${people}`, '--header-line 3', anna, bob],
    [people.replace('\n', '\n\n'), '--header-line 1', anna, bob],
    ['Customers,Q1\nname,age\nAnna,3\n', '--header-line 2', { name: 'Anna', age: '3' }],
    ['Customers,Q1\na,b,c\nd,e,f\n', '--header-line 2', { a: 'd', b: 'e', c: 'f' }],
    ['Item,Sum\nIn,5\nOut,2\nEnd,3\n\nday,text,sum\n1,x,2\n', '--header-line 6', { day: '1', text: 'x', sum: '2' }],
    [`day,sum,,\n${'1,2,,\n'.repeat(4)}\na,b,c,d\nx,1,2,3\n`, '--header-line 7', { a: 'x', b: '1', c: '2', d: '3' }],
    [`name,,\n${'Anna,,\n'.repeat(30)}\na,b,c\nx,1,2\n`, '--header-line 33', { a: 'x', b: '1', c: '2' }],
    [`#From the CRM, all\n${people}`, '--header-line 2', anna, bob],
    ['a,b\nb,a\n', '--header-line 1', { a: 'b', b: 'a' }],
    [strayQuotes, '--no-quotes', { id: '1', note: '"so' }, { id: '2', note: '5"' }],
    [strayQuotes, '--quotes', { id: '1', note: 'so\n2\t5' }],
    [latin1('id,brand\n1,NESTL\xc9\xae\n'), '--encoding windows-1252', { id: '1', brand: 'NESTLÉ®' }],
  ]) {
    const asked = await sendFiles(t, [content], { extension: '.csv' })
    assert.deepEqual(asked.rows, [], String(content))
    assert.ok(asked.problems[0].message.includes(flag), asked.problems[0].message)
    const { rows, problems } = await sendFiles(t, [content], { extension: '.csv', flags: flag.split(' ') })
    assert.deepEqual([problems, rows], [[], sortedJson(expected)])
  }
})

test('one word above numbers is a value if it comes again, means that one is missing, or is in a wide table', async (t) => {
  const files = ['a,b\nx,old\ny,3\nz,4\nv,old\nw,5\n', 'a,b\nx,TBD\ny,3\n', 'a,b,c\nx,y,soon\nz,v,3\n']
  assert.equal((await sendFiles(t, files)).rows.length, 9)
})

test('a first row may stand in for its numbers with words or bounds', async (t) => {
  const files = ['a,b,c\nx,Free,Pending\ny,3,4\n', 'a,b\nx,<0.5\ny,0.7\n', 'a,b,c\nx,ND,ND\ny,1,2\n']
  assert.equal((await sendFiles(t, files)).rows.length, 6)
})

test('a row after an empty line is no header just because it has years or empty fields', async (t) => {
  const pairs = ['x,y,\nx,z,3', 'x,,z\nx,2,z', 'x,2025,2026\nx,2020,2024', 'x,1950,2000\nx,2,3']
  pairs.push('x,2025,2026\n\nx,2,3', 'x,y,\n\nx,2,', 'x,Rose Cottage,\nx,12 Mill Lane,')
  const files = pairs.map((pair) => `a,b,c\n${'x,5,6\n'.repeat(30)}\n${pair}\n`)
  assert.equal((await sendFiles(t, files)).rows.length, 32 * files.length)
})

test('a header may start with #', async (t) => {
  const { rows } = await sendFiles(t, ['#id,name,score\nab,Ann,absent\ncd,Bob,4\n'])
  assert.deepEqual(rows, ['{"#id":"ab","name":"Ann","score":"absent"}', '{"#id":"cd","name":"Bob","score":"4"}'])
  assert.equal((await sendFiles(t, ['#Sample ID,lead\nA,<0.5\nB,1.2\n'])).rows[0], '{"#Sample ID":"A","lead":"<0.5"}')
})

test('dashes below the header are skipped with a note, and after --header-line every later line is a row', async (t) => {
  const file = 'a,b\n--,--\nx,1\n'
  assert.match((await sendFiles(t, [file])).stderr, /Line 2 only underlines its header/)
  const { rows } = await sendFiles(t, ['name\n----\nAnna\n', 'name\n--\n'], { extension: '.csv' })
  assert.deepEqual(rows, ['{"name":"--"}', '{"name":"Anna"}'])
  const { sentRows, stderr } = await sendFiles(t, [`${file}\nc,d\ny,2\n`], { flags: ['--header-line', '1'] })
  assert.equal(sentRows, 4)
  assert.match(stderr, /Line 5 looks like the header of another table, but is sent as a row/)
})

test('totals at the end are reported and left out, and a name that starts like one is a row', async (t) => {
  const ends = ['Total,100%', 'Total: Account,"$1,239"\nTotal: Search,--', 'Gesamtergebnis,6', 'Sum: Forty Tales,6']
  ends.push('Gesamt: Konto,6', 'TOTAL :,6')
  const { rows, problems } = await sendFiles(
    t,
    ends.map((end) => `a,b\nx,1\ny,2\n${end}\n`),
  )
  assert.deepEqual([rows.length, problems.map(({ line }) => line)], [13, [4, 4, 5, 4, 4, 4]])
})

test('totals that could be rows are sent, with a note', async (t) => {
  const { sentRows, stderr } = await sendFiles(t, ['a,b\nx,1\ny,2\nTotal,3\nz,4\nTotal,4\n', 'a,b\nx,1\nTotal,1\n'])
  assert.deepEqual([sentRows, stderr.match(/Line \d(?= looks like a total\. It is sent)/g)], [7, ['Line 4', 'Line 3']])
})

test('lines whose quotes each run on into the next are refused one by one', async (t) => {
  const { sentRows, problemCount, problems } = await sendFiles(
    t,
    [`a,b\n${'1,2\n'.repeat(300)}${'1,12","abc\n'.repeat(50_000)}`],
    { extension: '.csv' },
  )
  assert.deepEqual([sentRows, problemCount], [300, 50_000])
  assert.match(problems[0].message, /not closed.*The lines after this one are read as rows/)
})

test('a header that starts as Parquet does is CSV, and a message or a log named as JSON is not', async (t) => {
  assert.equal((await sendFiles(t, ['PARENT-ID,name\n1,a\n', 'PAR1\tb\n1,2\t3\n', 'PARENTÉ,b\n1,a\n'])).sentRows, 3)
  const [message, log] = ['Error: too many requests, try again', 'INFO start, pid\nINFO done, rows\n']
  for (const [content, extension] of [
    [message, ''],
    [message, '.json'],
    [log, '.ndjson'],
  ]) {
    const { rows, problems } = await sendFiles(t, [content], { extension })
    assert.deepEqual(rows, [])
    assert.match(problems[0].message, /not (a )?JSON/)
  }
})

test('a word of Windows-1252 that happens to be valid UTF-8 does not spoil its file', async (t) => {
  const files = [
    latin1('id;text\n1;\x84Spa\xdf\x93\n'),
    'id;text\n2;Məmmədov 5 kΩ\n',
    latin1('id;text\n3;L\x92\xcele\n'),
  ]
  assert.deepEqual((await sendFiles(t, files)).rows, [
    '{"id":"1","text":"„Spaß“"}',
    '{"id":"2","text":"Məmmədov 5 kΩ"}',
    '{"id":"3","text":"L’Île"}',
  ])
})

test('the flag that a message names settles the layout', async (t) => {
  for (const [content, flags, row] of [
    ['id,weight\nno.,kg\n1,2\n', ['--header-line', '1-2'], { id: '1', weight: '2' }],
    ['id,weight\nnew,some\n', ['--header-line', '1'], { id: 'new', weight: 'some' }],
    ['By,Anna\n\nid,name\n1,x\n', ['--header-line', '3'], { id: '1', name: 'x' }],
    ['a;b|c\nd;e|f\n', ['--separator', '|'], { 'a;b': 'd;e', c: 'f' }],
  ]) {
    assert.deepEqual((await sendFiles(t, [content], { flags })).rows, [JSON.stringify(row)])
  }
})

test('another code page is not taken for Windows-1252, and --encoding reads it', async (t) => {
  const cases = [
    ['windows-1251', '\xcc\xee\xf1\xea\xe2\xe0', 'Москва'],
    ['windows-1250', 'Wroc\xb3aw', 'Wrocław'],
    ['macintosh', 'Z\x9frich', 'Zürich'],
    ['shift_jis', '\x93\x8c\x8b\x9e', '東京'],
  ]
  const files = cases.map(([, bytes]) => latin1(`id,city\n1,${bytes}\n`))
  const { problems } = await sendFiles(t, files)
  assert.equal(problems.filter(({ message }) => /does not look like Windows-1252.*--encoding/.test(message)).length, 4)
  for (const [index, [encoding, , city]] of cases.entries()) {
    const { rows } = await sendFiles(t, [files[index], 'id,city\n2,Köln\n'], { flags: ['--encoding', encoding] })
    assert.deepEqual(rows, [`{"id":"1","city":"${city}"}`, '{"id":"2","city":"Köln"}'])
  }
})

test('a compressed CSV file that is cut short sends nothing, since its last row would look whole', async (t) => {
  const { rows, problems } = await sendFiles(t, [gzipSync(csv(), { level: 0 }).subarray(0, -12)])
  assert.deepEqual(rows, [])
  assert.match(problems[0].message, /gzip data is cut short/)
})
