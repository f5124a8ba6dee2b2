import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { open, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { test } from 'node:test'
import { emulatedProject, startCli } from '../support/cli.mjs'
import { incompressible, MIB, numbered, padded, range, until } from '../support/setup.mjs'
import { idsOf, SEND } from './send-support.mjs'

const ndjson = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')

test('send takes files and standard input, and shows no bar in a pipe', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  write('a.ndjson', '{"id":0}\n')
  const result = await run([...SEND, 'a.ndjson', '-'], { input: '{"id":1}' })
  assert.deepEqual(result, { code: 0, stdout: 'Sent 2 rows to DB.PUBLIC.EVENTS.\n', stderr: '' })
  assert.deepEqual(idsOf(emulator), [0, 1])
})

test('send warns of an input with no rows', async (t) => {
  const { code, stderr } = await (await emulatedProject(t)).run(SEND)
  assert.deepEqual([code, stderr], [0, 'warn: <stdin> has no rows.\n'])
})

test('send draws a bar on a terminal', async (t) => {
  const { run, write } = await emulatedProject(t)
  write('a.ndjson', '{"id":0}\n')
  write('terminal.cjs', 'process.stderr.isTTY = true')
  const { stderr } = await run([...SEND, 'a.ndjson'], { env: { NODE_OPTIONS: '-r ./terminal.cjs', TERM: 'xterm' } })
  assert.match(stderr, /\[[#-]+\] \d+%/)
})

test('a missing file, a folder and a bad line are named, and the other rows are sent', async (t) => {
  const { emulator, run, write } = await emulatedProject(t)
  write('a.ndjson', '{"id":0}\n{"id":private}\n{"id":1}\n')
  const { code, stderr } = await run([...SEND, 'absent.json', '.', 'a.ndjson'])
  assert.equal(code, 1)
  assert.match(stderr, /^absent\.json: There is no such file.*\n\.: This is a folder.*\na\.ndjson:2: .*not valid JSON/)
  assert.doesNotMatch(stderr, /private/)
  assert.deepEqual(idsOf(emulator), [0, 1])
})

test('rows that are too large fail alone', async (t) => {
  const { emulator, run } = await emulatedProject(t)
  const input = ndjson([
    { id: 0 },
    { pad: incompressible(6 * MIB) },
    padded(9, 16 * MIB),
    padded(9, 70 * MIB),
    { id: 1 },
  ])
  const { problems } = JSON.parse((await run([...SEND, '--json'], { input })).stdout)
  assert.deepEqual(problems.map(({ line }) => line).sort(), [2, 3, 4])
  assert.deepEqual(idsOf(emulator), [0, 1])
})

test('an input larger than the buffer and the heap arrives whole, through faults', async (t) => {
  const { emulator, run } = await emulatedProject(t)
  emulator.fault({ status: 503, delayMs: 500, times: 8 })
  const input = JSON.stringify(range(10_000).map((id) => padded(id, 10_000)))
  const { code, stderr } = await run(SEND, { input, env: { NODE_OPTIONS: '--max-old-space-size=48' } })
  assert.equal(code, 0, stderr)
  assert.deepEqual(idsOf(emulator), range(10_000))
})

test('send reports the rise in rejected rows, and not the earlier ones', async (t) => {
  const { run } = await emulatedProject(t, { rejectRow: (row) => row.bad })
  const first = await run(SEND, { input: '{"bad":"private"}\n{"id":1}\n{"bad":"private"}' })
  assert.equal(first.code, 1)
  assert.match(first.stdout, /rejected 2 rows/)
  assert.doesNotMatch(first.stdout + first.stderr, /private/)
  const second = await run([...SEND, '--json'], { input: '{"id":2}' })
  assert.deepEqual([second.code, JSON.parse(second.stdout).rejectedRows, second.stderr], [0, 0, ''])
})

test('send waits for counts that trail, and says so if they never catch up', async (t) => {
  const { emulator, run } = await emulatedProject(t, { rejectRow: (row) => row.bad })
  const body = { channel_statuses: { ELASTIC: { channel_name: 'ELASTIC', rows_parsed: 0, rows_error_count: 0 } } }
  emulator.fault({ on: 'status', body, times: 2 })
  assert.match((await run(SEND, { input: '{"bad":"x"}' })).stdout, /rejected 1 row/)
  emulator.fault({ on: 'status', body, times: Infinity })
  assert.match((await run([...SEND, '--wait', '0'], { input: '{"id":1}' })).stdout, /has not counted all/)
})

test('when the service fails, send stops reading and names the lines', async (t) => {
  const { emulator, cwd } = await emulatedProject(t)
  emulator.fault({ status: 403, times: Infinity })
  const { child, exited } = startCli(SEND, { cwd })
  child.stdin.write('{"id":0}\n{"id":1}\n')
  const { code, stdout, stderr } = await exited
  assert.equal(code, 1)
  assert.match(stderr, /<stdin>:1: 2 rows from here to line 2 failed\. None was stored/)
  assert.match(stdout, /Sent 0 rows/)
})

test('rows from an open pipe go at once, and a signal says where reading stopped', {
  skip: process.platform === 'win32',
}, async (t) => {
  const { emulator, cwd } = await emulatedProject(t)
  const { child, exited } = startCli(SEND, { cwd })
  child.stdin.write('{"id":0}\n{"id":1}\n{"id":')
  await until(() => idsOf(emulator).length === 2)
  child.kill('SIGINT')
  const { code, stdout, stderr } = await exited
  assert.equal(code, 1)
  assert.match(stderr, /<stdin>:2: Stopped after/)
  assert.match(stdout, /Sent 2 rows/)
})

test('a named pipe is read to its end, and a signal stops the wait for the next one', {
  skip: process.platform !== 'linux',
}, async (t) => {
  const { emulator, cwd } = await emulatedProject(t)
  execFileSync('mkfifo', ['first', 'second'], { cwd })
  const { child, exited } = startCli([...SEND, 'first', 'second'], { cwd })
  await writeFile(join(cwd, 'first'), ndjson(numbered(20_000)))
  const writer = await open(join(cwd, 'second'), 'w')
  t.after(() => writer.close())
  child.kill('SIGTERM')
  const { code, stderr } = await exited
  assert.deepEqual([code, idsOf(emulator)], [1, range(20_000)])
  assert.match(stderr, /second: Stopped before this input/)
})

test('rows that the service refuses are named by their lines and kept, and later files are sent', async (t) => {
  const { emulator, run, write, cwd } = await emulatedProject(t)
  emulator.fault({ status: 413, when: ({ rowCount, bodyBytes }) => rowCount > 0 && bodyBytes > 5000, times: Infinity })
  const rows = [{ id: 0 }, { id: 1 }, { pad: incompressible(10_000) }, { id: 2 }]
  write('a.ndjson', ndjson(rows))
  write('b.ndjson', '{"id":3}')
  const report = JSON.parse((await run([...SEND, '--json', '--rejects', 'bad', 'a.ndjson', 'b.ndjson'])).stdout)
  assert.deepEqual([report.sentRows, report.failedRows, report.problems.map(({ line }) => line)], [4, 1, [3]])
  assert.deepEqual(idsOf(emulator), range(4))
  assert.equal(readFileSync(join(cwd, 'bad'), 'utf8'), ndjson([rows[2]]))
})

/** Gives the report and the peak memory in MiB. Standard error is read more slowly than it is written. */
async function sendMeasured(t, content) {
  const { cwd, write } = await emulatedProject(t)
  write('rows', content)
  write(
    'peak.cjs',
    "process.on('exit', () => require('fs').writeFileSync('peak', String(process.resourceUsage().maxRSS)))",
  )
  const env = { NODE_OPTIONS: '-r ./peak.cjs --max-semi-space-size=16' }
  const { child, exited } = startCli([...SEND, '--json', 'rows'], { cwd, env })
  child.stderr.removeAllListeners('data').on('data', () => {
    child.stderr.pause()
    setTimeout(() => child.stderr.resume())
  })
  const { stdout } = await exited
  return { ...JSON.parse(stdout), peakMib: readFileSync(join(cwd, 'peak'), 'utf8') / 1024 }
}

test('a line of 30 MB of opening brackets is refused at the limit on depth, in little memory', async (t) => {
  const { problems, sentRows, peakMib } = await sendMeasured(t, `${'['.repeat(30 * MIB)}\n`)
  assert.deepEqual([problems.length, sentRows], [1, 0])
  assert.match(problems[0].message, /nested more than 128 levels/)
  assert.ok(peakMib < 150, `${peakMib} MiB`)
})

test('a million bad rows are all reported to a slow pipe, in little memory', async (t) => {
  const { problemCount, peakMib } = await sendMeasured(t, `{"id":0}\n${'bad\n'.repeat(1e6)}`)
  assert.equal(problemCount, 1e6)
  assert.ok(peakMib < 200, `${peakMib} MiB`)
})
