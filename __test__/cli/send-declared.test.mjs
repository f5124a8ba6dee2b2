// send --tables, --dry-run and --rejects.
import assert from 'node:assert/strict'
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { emulatedProject } from '../support/cli.mjs'
import { range } from '../support/setup.mjs'
import { noSmallDisk, onSmallDisk } from '../support/small-disk.mjs'
import { idsOf, SEND, sortedJson } from './send-support.mjs'

const COLUMNS = { id: 'INT NOT NULL', code: 'VARCHAR(10)', at: 'TIMESTAMP_NTZ', tags: 'ARRAY' }
const moduleOf = (...names) =>
  `import { defineTable } from 'snowfeed'
  export default ${JSON.stringify(names)}.map((name) => defineTable(name, ${JSON.stringify(COLUMNS)}))`

async function project(t, files) {
  const made = await emulatedProject(t)
  for (const [name, text] of Object.entries({ 'tables.mjs': moduleOf('DB.PUBLIC.EVENTS'), ...files }))
    made.write(name, text)
  return { ...made, read: (name) => readFileSync(join(made.cwd, name), 'utf8') }
}

const GOOD = '{"ID":12345678901234567890,"at":1767225600000}'
const BAD = ['{"id":"secret"}', '{"code":"x"}', '{"id":1,"cod":"secret"}', '{"id":secret}']

test('--tables converts the rows that fit, names the others, and --rejects keeps those', async (t) => {
  const { emulator, run, read } = await project(t, { rows: [BAD[0], GOOD, ...BAD.slice(1)].join('\n') })
  const { code, stdout, stderr } = await run(['send', '--tables', 'tables.mjs', '--rejects', 'bad', 'rows'])
  assert.deepEqual([code, stdout], [1, 'Sent 1 row to DB.PUBLIC.EVENTS.\n4 problems reported.\n'])
  assert.deepEqual(emulator.rows('EVENTS', { raw: true }), [
    '{"id":12345678901234567890,"at":"2026-01-01T00:00:00.000Z"}',
  ])
  for (const message of [
    /rows:1: row\.id does not fit INT NOT NULL/,
    /rows:3: row\.id is missing/,
    /rows:4: .*nearest is code/,
  ])
    assert.match(stderr, message)
  assert.doesNotMatch(stderr, /secret/)
  assert.deepEqual(read('bad').split('\n').sort(), ['', ...BAD].sort())
})

test('rows keep their keys through many blocks, whichever are refused', async (t) => {
  const rows = range(30_000).map((id) => ({ code: id % 7 ? 'x' : 'x'.repeat(11), id }))
  const { emulator, run } = await project(t, { rows: JSON.stringify(rows) })
  await run([...SEND, '--tables', 'tables.mjs', 'rows'])
  assert.deepEqual(emulator.rows('EVENTS', { raw: true }).sort(), sortedJson(rows.filter(({ id }) => id % 7)))
})

test("a column's declared type says how its text in a CSV file is read", async (t) => {
  const { emulator, run } = await project(t, {
    'a.csv': 'ID;code;at;tags\n1 234;03/04/2026;25.04.2026 13:45;[1.10, "a"]\n',
  })
  assert.equal((await run([...SEND, '--tables', 'tables.mjs', 'a.csv'])).code, 0)
  assert.deepEqual(emulator.rows('EVENTS', { raw: true }), [
    '{"id":"1234","code":"03/04/2026","at":"2026-04-25T13:45:00","tags":[1.10,"a"]}',
  ])
})

test('--dry-run checks, and needs no profile', async (t) => {
  const { emulator, run, cwd } = await project(t, { good: GOOD, bad: BAD.join('\n') })
  rmSync(join(cwd, 'profile.json'))
  const clean = await run(['send', '--dry-run', '--tables', 'tables.mjs', 'good'])
  assert.deepEqual(clean, { code: 0, stdout: '1 row would be sent. This dry run sent none.\n', stderr: '' })
  const counts = async (...flags) => {
    const { code, stdout } = await run(['send', '--dry-run', '--json', ...flags, 'good', 'bad'])
    const { validRows, sentRows, problemCount } = JSON.parse(stdout)
    return [code, validRows, sentRows, problemCount]
  }
  assert.deepEqual(await counts('--tables', 'tables.mjs', '--exactly-once'), [1, 1, 0, 4])
  assert.deepEqual(await counts(), [1, 4, 0, 1])
  assert.deepEqual(emulator.requests, [])
})

test('--table picks the definition, and a wrong choice is named', async (t) => {
  const { emulator, run } = await project(t, {
    'two.mjs': moduleOf('events', 'A.B.ORDERS'),
    'short.mjs': moduleOf('EVENTS'),
  })
  assert.match((await run([...SEND, '--tables', 'two.mjs'], { input: `{"id":1}\n${BAD[0]}` })).stderr, /:2: row\.id/)
  assert.deepEqual(idsOf(emulator), [1])
  for (const [args, message] of [
    [['--tables', 'two.mjs'], /Choose one .* with --table: events, A\.B\.ORDERS/],
    [['--tables', 'two.mjs', '--table', 'DB.PUBLIC.ORDERS'], /declares DB\.PUBLIC\.ORDERS nowhere/],
    [['--tables', 'short.mjs'], /--table .* is required/],
    [[], /--table .* is required/],
  ]) {
    const { code, stderr } = await run(['send', ...args], { input: '{"id":2}' })
    assert.equal(code, 2)
    assert.match(stderr, message)
  }
})

test('the refused lines of a CSV file are kept under its header, and a broken JSON row whole', async (t) => {
  const broken = `{\n  "a": "${'x'.repeat(200_000)},\n  "b": 1\n}`
  const { run, read } = await project(t, {
    'a.csv': 'Title\n\nid;name\n1;a\n2;b;c\n3;d\n4\n',
    b: `${broken}\n{"id":5}`,
  })
  await run([...SEND, '--rejects', 'bad.csv', 'a.csv'])
  await run([...SEND, '--rejects', 'bad.json', 'b'])
  assert.deepEqual([read('bad.csv'), read('bad.json')], ['id;name\n2;b;c\n4\n', `${broken}\n`])
})

test('--rejects keeps the whole of a CSV line whose fault comes before the end of a read', async (t) => {
  const line = `"a"b,${'x'.repeat(200_000)}`
  const { run, read } = await project(t, { 'a.csv': `id,name\n1,a\n${line}\n2,b\n` })
  await run([...SEND, '--rejects', 'bad', 'a.csv'])
  assert.ok(read('bad') === `id,name\n${line}\n`)
})

test('--rejects does not take a file that the command reads', async (t) => {
  const { emulator, run, read } = await project(t, { rows: '{"id":1}' })
  const fromRows = { through: ['sh', '-c', '"$@" < rows', 'sh'] }
  for (const [args, options] of [
    [['./rows', 'rows']],
    [['rows'], fromRows],
    [['profile.json', 'rows']],
    [['absent', 'absent']],
    [['-', 'rows']],
  ]) {
    assert.equal((await run([...SEND, '--rejects', ...args], options)).code, 2, String(args))
  }
  assert.match((await run([...SEND, '--rejects', 'absent/bad', 'rows'])).stderr, /cannot be written to absent\/bad/)
  assert.deepEqual([idsOf(emulator), read('rows')], [[], '{"id":1}'])
})

test('--rejects moves earlier rows aside, unless this run keeps them again', async (t) => {
  const { run, read, cwd } = await project(t, { rows: `{"id":1}\n${BAD[3]}`, good: '{"id":1}', target: 'earlier\n' })
  symlinkSync('target', join(cwd, 'bad'))
  const { stderr } = await run([...SEND, '--rejects', 'bad', 'rows'])
  assert.match(stderr, /Kept 1 refused row in bad\. What it held before is now in .*target\.1\./)
  await run([...SEND, '--rejects', 'bad', 'rows', 'rows'])
  assert.deepEqual([read('target'), existsSync(join(cwd, 'target.2'))], [`${BAD[3]}\n`.repeat(2), false])
  await run([...SEND, '--rejects', 'bad', 'good'])
  assert.deepEqual(['bad', 'target.1', 'target.2'].map(read), ['', 'earlier\n', `${BAD[3]}\n`.repeat(2)])
})

test('--rejects adds to a file that the shell has opened', { skip: process.platform === 'win32' }, async (t) => {
  const { run, read } = await project(t, { rows: BAD[3], kept: 'earlier\n' })
  await run([...SEND, '--rejects', '/dev/fd/3', 'rows'], { through: ['sh', '-c', '"$@" 3>> kept', 'sh'] })
  assert.equal(read('kept'), `earlier\n${BAD[3]}\n`)
  for (const [path, redirection, ownOutput] of [
    ['/dev/stdout', '> out', /1 problem reported/],
    ['/dev/stderr', '2> out', /Kept 1 refused row/],
    ['out', '> out 2>&1', /1 problem reported/],
  ]) {
    await run([...SEND, '--rejects', path, 'rows'], { through: ['sh', '-c', `"$@" ${redirection}`, 'sh'] })
    assert.ok(read('out').split('\n').includes(BAD[3]), redirection)
    assert.match(read('out'), ownOutput)
  }
})

test('a run that fails before its first row says where the earlier rejects are', async (t) => {
  const { run, write } = await emulatedProject(t, { tables: [] })
  write('bad', 'earlier\n')
  assert.match((await run([...SEND, '--rejects', 'bad'], { input: '{}' })).stderr, /is now in bad\.1/)
})

test('when the disk for --rejects fills, send stops and says where', { skip: noSmallDisk }, async (t) => {
  const { run, cwd } = await project(t, { rows: `{"id":1}\n${'x'.repeat(10_000)}\n`.repeat(1000) })
  mkdirSync(join(cwd, 'disk'))
  const { code, stderr } = await run([...SEND, '--rejects', 'disk/bad', 'rows'], { through: onSmallDisk('disk') })
  assert.equal(code, 1)
  assert.match(stderr, /rows:\d+: Stopped after.*\ndisk\/bad: Refused rows cannot be written to disk\/bad \(ENOSPC\)/)
})
