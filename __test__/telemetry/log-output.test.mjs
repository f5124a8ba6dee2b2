import assert from 'node:assert/strict'
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { test } from 'node:test'
import { startMock } from '../support/mock.mjs'
import { TARGET } from '../support/setup.mjs'

const WARNING = /WARN snowfeed: Ignoring the unknown property/g
const count = (output, pattern) => output.match(pattern)?.length ?? 0

/** Runs a program that logs two warnings and lands two rows. `closed` is the stream whose reader has gone by then. */
async function run(t, { target = '', args = [], closed, exitCode = 0 }) {
  const mock = await startMock(t)
  const options = { ...TARGET, properties: { ...mock.properties, unknown: 'gets a warning' } }
  const env = { ...process.env, SS_LOG_TARGET: target, CLIENT_OPTIONS: JSON.stringify(options) }
  const child = fork(new URL('../support/programs/logs.mjs', import.meta.url), args, {
    env,
    execArgv: [],
    silent: true,
  })
  t.after(() => child.kill('SIGKILL'))
  await once(child, 'message')
  if (closed) await once(child[closed].destroy(), 'close')
  child.send('go')
  const outputs = ['stdout', 'stderr'].map((name) => (name === closed ? '' : text(child[name])))
  const [[code], stdout, stderr] = await Promise.all([once(child, 'exit'), ...outputs])
  assert.deepEqual([code, mock.requests('append').length], [exitCode, 2], stderr)
  return { stdout, stderr }
}

for (const [name, setting] of Object.entries({
  stderr: { closed: 'stderr' },
  'stdout, with SS_LOG_TARGET': { closed: 'stdout', target: 'stdout' },
  'stderr, in a worker whose main thread listens for errors': { closed: 'stderr', args: ['worker', 'listen'] },
  'stderr, behind a logger that fails': { closed: 'stderr', args: ['broken-logger'] },
})) {
  test(`rows still land when nothing reads ${name}`, async (t) => void (await run(t, setting)))
}

for (const [target, stream, args] of [
  ['StdOut', 'stdout', []],
  ['stdout', 'stdout', ['worker']],
  ['STDERR', 'stderr', ['worker']],
]) {
  test(`SS_LOG_TARGET=${target} logs to ${stream} from the ${args[0] ?? 'main'} thread`, async (t) => {
    const output = await run(t, { target, args })
    assert.deepEqual([count(output[stream], WARNING), count(output.stdout + output.stderr, /\n/g)], [2, 2])
  })
}

test("a worker's log goes to the thread that asks for its stderr", async (t) => {
  const { stdout, stderr } = await run(t, { args: ['worker', 'capture'] })
  assert.deepEqual([count(stdout, WARNING), stderr], [2, ''])
})

test("a line that could not be logged does not hide the failure of the program's own write", async (t) => {
  await run(t, { closed: 'stderr', args: ['write'], exitCode: 1 })
})

test('an unknown SS_LOG_TARGET gets one warning, and means stderr', async (t) => {
  const { stdout, stderr } = await run(t, { target: 'syslog' })
  assert.deepEqual([stdout, count(stderr, /SS_LOG_TARGET/g), count(stderr, WARNING)], ['', 1, 2])
})
