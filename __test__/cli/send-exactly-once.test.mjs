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
  await (await client.openChannel({ name, offsetToken: '1:3:1:2' })).channel.close()
  const { files } = JSON.parse((await run([...ONCE, '--json', 'a'])).stdout)
  assert.deepEqual(files, [{ file: 'a', channel: name, earlierRows: 2, sentRows: 2 }])
  assert.deepEqual(idsOf(emulator), [2, 3])
  assert.deepEqual(await client.getLatestCommittedOffsetTokens([name]), { [name]: '1:3:3:4' })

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
  const { code, stderr } = await run([...ONCE, ...range(6).map((file) => `f${file}`), 'copy'])
  assert.deepEqual([code, idsOf(emulator)], [0, range(18)])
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

test('a row that an earlier definition refused is not taken for loaded', async (t) => {
  const { emulator, run, write, cwd } = await emulatedProject(t)
  write('tables.mjs', "export const T = { name: 'EVENTS', columns: { id: 'NUMBER(1)' }, unknownKeys: 'refuse' }")
  write('rows', ndjson([{ id: 10 }, { id: 1 }]))
  await run([...ONCE, '--tables', 'tables.mjs', '--rejects', 'bad', 'rows'])
  const { code, stderr } = await run([...ONCE, '--rejects', 'bad', 'rows'])
  assert.deepEqual([code, idsOf(emulator), readFileSync(join(cwd, 'bad'), 'utf8')], [1, [1], '{"id":10}\n'])
  assert.match(stderr, /An earlier run sent 1 row up to here.* 2 rows would pass/)
})

test('what cannot be read again the same is refused before a row is sent', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  assert.equal((await run(ONCE, { input: '{"id":1}' })).code, 2)
  write('cut.gz', gzipSync(ndjson(numbered(1000))).subarray(0, -20))
  assert.match((await run([...ONCE, 'cut.gz'])).stderr, /cut short/)
  assert.deepEqual(idsOf(emulator), [])
})
