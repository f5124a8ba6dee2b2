import assert from 'node:assert/strict'
import { appendFileSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { gzipSync } from 'node:zlib'
import { emulatedProject, projectWith, startCli } from '../support/cli.mjs'
import { connect, incompressible, MIB, numbered, padded, range, until } from '../support/setup.mjs'
import { idsOf, SEND } from './send-support.mjs'

const ONCE = [...SEND, '--exactly-once']
const ndjson = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')
const appendsOf = (emulator) => emulator.requests.filter(({ kind }) => kind === 'append')
/** These take several requests. */
const LARGE = range(15_000).map((id) => padded(id))

test('after a success, the same content sends nothing and says so, under any name and from anywhere', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  write('a.ndjson', ndjson(numbered(3)))
  assert.deepEqual(await run([...ONCE, 'a.ndjson']), {
    code: 0,
    stdout: 'Sent 3 rows to DB.PUBLIC.EVENTS.\n',
    stderr: '',
  })

  const elsewhere = projectWith(t, emulator.properties)
  elsewhere.write('b.gz', gzipSync(ndjson(numbered(3))))
  const again = await elsewhere.run(['send', '--table', 'db.public."EVENTS"', '--exactly-once', 'b.gz'])
  assert.equal(again.code, 0)
  assert.match(again.stdout, /^Sent 0 rows.*\nb\.gz was already loaded, so nothing was sent from it\.\n$/)
  assert.deepEqual([idsOf(emulator), appendsOf(emulator).length], [range(3), 1])
})

test('the name and the offset keep the form that earlier loads have stored', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  write('a', '{"id":0}\n\n[{"id":1},{"id":2},{"id":3}]\n')
  const name = 'SNOWFEED_SEND_D6482C99EA8EBA1CC4C5A36D6FFF34D238AA55CB'
  const client = await connect(t, emulator.properties)
  await (await client.openChannel({ name, offsetToken: '1:3:1:2:0' })).channel.close()
  const { files } = JSON.parse((await run([...ONCE, '--json', 'a'])).stdout)
  assert.deepEqual(files, [{ file: 'a', channel: name, earlierRows: 2, sentRows: 2 }])
  assert.deepEqual(idsOf(emulator), [2, 3])
  assert.deepEqual(await client.getLatestCommittedOffsetTokens([name]), { [name]: '1:3:3:4:0' })

  await (await client.openChannel({ name, offsetToken: '2:later' })).channel.close()
  assert.match((await run([...ONCE, 'a'])).stderr, /an offset that this release did not write/)
  assert.deepEqual(idsOf(emulator), [2, 3])
})

test('a changed file, another table and another array each start from the first row', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  const wrapper = (id) => JSON.stringify({ a: [{ id }], b: [{ id: 5 }] })
  for (const [id, path] of [
    [1, 'a'],
    [2, 'a'],
    [2, 'b'],
  ]) {
    write('rows', wrapper(id))
    await run([...ONCE, '--rows-at', path, 'rows'])
  }
  await run(['send', '--table', 'DB.PUBLIC.OTHER', '--exactly-once', '--rows-at', 'b', 'rows'])
  assert.deepEqual([idsOf(emulator), emulator.rows('OTHER')], [[1, 2, 5], [{ id: 5 }]])
})

test('--rows-at does not make a CSV file another file', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  write('a.csv', 'id\n0\n1\n')
  await run([...ONCE, 'a.csv'])
  assert.match((await run([...ONCE, '--rows-at', 'data', 'a.csv'])).stdout, /already loaded/)
  assert.deepEqual(idsOf(emulator), range(2))
})

test('a file that changes after some of its rows are sent says what another run would do', async (t) => {
  const { emulator, run, write, cwd } = await emulatedProject(t)
  // Messages on its bad rows hold the reader up until this process has changed the file.
  write('rows', `${ndjson(numbered(3))}${`${'x'.repeat(50)}\n`.repeat(100_000)}`)
  const { child, exited } = startCli([...ONCE, 'rows'], { cwd })
  child.stderr.once('data', () => appendFileSync(join(cwd, 'rows'), '{"id":3}\n'))
  assert.match((await exited).stderr, /rows:3: Stopped after.*A changed or repaired copy is another file/)
  assert.deepEqual([idsOf(emulator), (await run([...ONCE, '--dry-run', 'rows'])).code], [range(3), 1])
})

test('a file that changes during its load is not read on', async (t) => {
  const { emulator, run, write, cwd } = await emulatedProject(t)
  write('rows', ndjson(numbered(2)))
  const change = () => appendFileSync(join(cwd, 'rows'), '{"id":2}\n') ?? false
  emulator.fault({ on: 'open', when: change, status: 503 })
  const { code, stderr } = await run([...ONCE, 'rows'])
  assert.deepEqual([code, idsOf(emulator)], [1, []])
  assert.match(stderr, /changed while it was being read/)
})

test('files load side by side, each in order, and the same content only once', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  for (const file of range(6)) write(`f${file}`, ndjson(range(3).map((row) => ({ id: 3 * file + row }))))
  write('copy', ndjson(numbered(3)))
  emulator.fault({
    on: 'open',
    when: ({ path }) => path === emulator.requests.find(({ kind }) => kind === 'open').path,
    delayMs: 1500,
  })
  const names = [...range(6).map((file) => `f${file}`), 'copy']
  const { code, stdout, stderr } = await run([...ONCE, '--json', ...names])
  assert.deepEqual([code, idsOf(emulator)], [0, range(18)])
  const { files } = JSON.parse(stdout)
  assert.deepEqual([files.map(({ file }) => file), files.at(-1).sameAs], [names, 'f0'])
  assert.match((await run([...ONCE, '--dry-run', ...names])).stdout, /^18 rows would be sent/)
  assert.match(stderr, /copy: It has the same content as f0/)
  const channels = emulator.requests.filter(({ kind }) => kind === 'open').map(({ path }) => path.split('/').at(-1))
  assert.ok(appendsOf(emulator).at(-1).path.includes(channels[0]), 'The others waited for the slow one')
})

test('a failover and lost replies leave each row once, in order', async (t) => {
  const { emulator, run, write } = await emulatedProject(t, { commitDelayMs: 200 })
  write('rows', JSON.stringify(LARGE))
  emulator.fault({ reset: true, stage: 'after', times: 2 })
  emulator.fault({ when: () => appendsOf(emulator).length === 5, failoverMs: 200 })
  const { code, stderr } = await run([...ONCE, 'rows'])
  assert.equal(code, 0, stderr)
  assert.deepEqual(
    emulator.rows('EVENTS').map(({ id }) => id),
    range(LARGE.length),
  )
})

test('after a failure it says to run again, and that carries on within a line', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  write('rows', JSON.stringify(LARGE))
  const heal = emulator.fault({ when: () => appendsOf(emulator).length > 2, status: 400, times: Infinity })
  const failed = await run([...ONCE, 'rows'])
  assert.equal(failed.code, 1)
  assert.match(failed.stderr, /rows: [\d,]+ rows may not be committed.*Run the same command again/)
  heal()
  const { code, stdout } = await run([...ONCE, 'rows'])
  assert.match(stdout, /rows of rows had been loaded before/)
  assert.deepEqual([code, idsOf(emulator)], [0, range(LARGE.length)])
})

test('two runs at once leave each row once', async (t) => {
  const { emulator, run, write, cwd } = await emulatedProject(t)
  write('rows', ndjson(LARGE))
  const first = startCli([...ONCE, 'rows'], { cwd })
  await until(() => appendsOf(emulator).length > 0)
  const codes = (await Promise.all([first.exited, run([...ONCE, 'rows'])])).map(({ code }) => code)
  assert.ok(codes.includes(0))
  assert.deepEqual(idsOf(emulator), range(LARGE.length))
})

test('a row that no request can hold is refused alone, and does not block the load', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  write('rows', ndjson([{ id: 0 }, { pad: incompressible(5 * MIB) }, padded(1, 14 * MIB), { id: 2 }]))
  const { problems } = JSON.parse((await run([...ONCE, '--json', 'rows'])).stdout)
  assert.deepEqual([problems.map(({ line }) => line), idsOf(emulator)], [[2], range(3)])
})

test('every run reports the rows that were refused or rejected', async (t) => {
  const { emulator, run, write, cwd } = await emulatedProject(t, { rejectRow: (row) => row.bad })
  write('rows', '{"id":0}\n{"id":}\n{"bad":"x"}\n')
  for (const _ of range(2)) {
    const { code, stdout, stderr } = await run([...ONCE, '--rejects', 'bad', 'rows'])
    assert.deepEqual([code, idsOf(emulator), readFileSync(join(cwd, 'bad'), 'utf8')], [1, [0], '{"id":}\n'])
    assert.match(stderr, /rows:2: This is not valid JSON/)
    assert.match(stdout, /Snowflake rejected 1 row of these files/)
  }
})

async function loadWith({ run, write }, columns) {
  write('tables.mjs', `export const T = ${JSON.stringify({ name: 'EVENTS', columns, unknownKeys: 'keep' })}`)
  return run([...ONCE, '--tables', 'tables.mjs', '--rejects', 'bad', 'rows'])
}

test('a finished load sends nothing more when its refused rows would pass, so that their file can be sent', async (t) => {
  const project = await emulatedProject(t)
  project.write('rows', ndjson(range(2000).map((id) => padded(id))))
  await loadWith(project, { id: 'NUMBER(1)' })
  const { code, stderr } = await loadWith(project, { id: 'NUMBER(9)' })
  assert.deepEqual([code, idsOf(project.emulator)], [1, range(10)])
  assert.match(stderr, /An earlier run sent 10 rows up to here.* 2,000 rows would pass.*now in bad\.1/s)
  await project.run([...ONCE, 'bad.1'])
  assert.deepEqual(idsOf(project.emulator), range(2000))
})

test('a run that would refuse as many rows as an earlier one, but others, says so', async (t) => {
  const project = await emulatedProject(t)
  project.write('rows', ndjson([{ id: 0, a: 10 }, { id: 1, b: 10 }, { id: 2 }, { id: 3, a: 10, b: 10 }]))
  await loadWith(project, { a: 'NUMBER(1)' })
  const client = await connect(t, project.emulator.properties)
  const [channel] = project.emulator.requests
    .filter(({ kind }) => kind === 'open')
    .map(({ path }) => path.split('/').at(-1))
  assert.deepEqual(await client.getLatestCommittedOffsetTokens([channel]), { [channel]: `1:4:1:2:${16_777_619 + 3}` })
  assert.doesNotMatch((await loadWith(project, { a: 'NUMBER(1)', c: 'INT' })).stderr, /earlier run/)
  assert.match((await loadWith(project, { b: 'NUMBER(1)' })).stderr, /sent 2 rows up to here.* other rows would pass/)
})

test('what cannot be read again the same is refused before a row is sent', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  assert.equal((await run(ONCE, { input: '{"id":1}' })).code, 2)
  write('cut.gz', gzipSync(ndjson(numbered(1000))).subarray(0, -20))
  assert.match((await run([...ONCE, 'cut.gz'])).stderr, /cut short/)
  assert.match((await run([...ONCE, '--dry-run', 'cut.gz'])).stdout, /^0 rows would be sent/)
  assert.deepEqual(idsOf(emulator), [])
})
