import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { appendFileSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { runScript } from '../support/child.mjs'
import { emulate, incompressible, numbered, range, temporaryDirectory, until } from '../support/setup.mjs'
import { sized } from '../support/size.mjs'

const MAIN = new URL('../../examples/resumable-log/main.mjs', import.meta.url)
const SEED = process.env.SEED ?? '1'
const ndjson = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')

/** Gives whole numbers below a limit. */
function seededRandom(seed) {
  let draws = 0
  return (limit) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % limit
}

async function setUp(t, text, options) {
  const emulator = await emulate(t, options)
  const directory = temporaryDirectory(t)
  const [log, profile] = [join(directory, 'app.ndjson'), join(directory, 'profile.json')]
  writeFileSync(log, text)
  writeFileSync(profile, JSON.stringify(emulator.properties))
  const env = { SNOWFLAKE_PROFILE: profile, SNOWFLAKE_TABLE: 'LOG_LINES' }
  return {
    emulator,
    log,
    run: () => runScript(t, MAIN, { args: [log], env }),
    rows: () => emulator.rows('LOG_LINES'),
    appends: () => emulator.requests.filter(({ kind }) => kind === 'append'),
  }
}

const KILLS = sized(8, 20)

test(`killed ${KILLS} times while the log grows, it leaves each line in the table once, in order`, async (t) => {
  t.diagnostic(`SEED=${SEED}`)
  const { emulator, log, run, rows, appends } = await setUp(t, '', { commitDelayMs: 100 })
  const [randomMoment, randomText] = [seededRandom(`${SEED} kills`), seededRandom(`${SEED} text`)]

  // Writes end at any byte, so also inside a character and between CR and LF.
  const written = []
  let unwritten = Buffer.alloc(0)
  function grow() {
    while (unwritten.length < 400) {
      const row = { id: written.length, text: 'é❄𝄞'.repeat(randomText(8)) }
      written.push(row)
      const line = JSON.stringify(row) + ['\n', '\r\n', '\n\n', '\r\n \r\n'][randomText(4)]
      unwritten = Buffer.concat([unwritten, Buffer.from(line)])
    }
    const length = randomText(400)
    appendFileSync(log, unwritten.subarray(0, length))
    unwritten = unwritten.subarray(length)
  }
  const growing = setInterval(grow, 5)
  let rowsAtLastKill = 0
  try {
    for (const _ of range(KILLS)) {
      const { child, exited } = run()
      // Counting from a request, not from the start, keeps a slow machine from only ever killing it while it loads.
      const kind = ['hostname', 'open', 'append', 'append', 'append'][randomMoment(5)]
      const seen = emulator.requests.length
      await until(() => child.exitCode !== null || emulator.requests.slice(seen).some((r) => r.kind === kind))
      setTimeout(() => child.kill('SIGKILL'), randomMoment(kind === 'append' ? 300 : 20))
      const { code, stderr } = await exited
      assert.equal(code, 'SIGKILL', stderr)
      const stored = rows()
      assert.deepEqual(stored, written.slice(0, stored.length))
      rowsAtLastKill = stored.length
    }
  } finally {
    clearInterval(growing)
  }
  appendFileSync(log, unwritten)

  const { child, exited } = run()
  await until(() => rows().length >= written.length)
  child.kill('SIGKILL')
  await exited
  assert.deepEqual(rows(), written)
  assert.ok(rowsAtLastKill > 0, 'The killed runs made progress')
  t.diagnostic(`${written.length} lines in ${appends().length} appends`)
})

for (const signal of ['SIGTERM', 'SIGINT']) {
  const skip = process.platform === 'win32' && 'Windows cannot send a signal that a process may handle'
  test(`on ${signal} it waits for the commit, and leaves a half-written line for the next run`, { skip }, async (t) => {
    const whole = ndjson(numbered(1))
    const { log, run, rows, appends } = await setUp(t, `${whole}{"id":`, { commitDelayMs: 500 })
    const first = run()
    await until(() => appends().length > 0)
    first.child.kill(signal)
    assert.deepEqual([(await first.exited).code, rows()], [0, numbered(1)])

    appendFileSync(log, '1}\n')
    const second = run()
    await until(() => appends().length > 1)
    second.child.kill(signal)
    assert.match((await second.exited).stdout, new RegExp(`from byte ${whole.length}\n`))
    assert.deepEqual(rows(), numbered(2))
  })
}

const BAD_LINES = { 'broken JSON': '{"secret"', 'an array': '["secret"]', 'not UTF-8': '{"secret":"\xff"}' }
for (const [name, line] of Object.entries(BAD_LINES)) {
  test(`a line that is ${name} stops it with the line's number, also after a resume`, async (t) => {
    const { run, rows } = await setUp(t, Buffer.from(`${ndjson(numbered(2))}\n${line}\n{"id":2}\n`, 'latin1'))
    for (const _ of range(2)) {
      const { code, stderr } = await run().exited
      assert.deepEqual([code, rows()], [1, numbered(2)])
      assert.match(stderr, /line 4 of .*app\.ndjson/)
      assert.doesNotMatch(stderr, /secret/)
    }
  })
}

test('it refuses a log that was truncated, while running and at the next start', async (t) => {
  const { log, run, rows } = await setUp(t, ndjson(numbered(3)))
  const { exited } = run()
  await until(() => rows().length === 3)
  truncateSync(log)
  assert.match((await exited).stderr, /was truncated/)
  const { code, stderr } = await run().exited
  assert.equal(code, 1)
  assert.match(stderr, /No line of .* ends at byte 27/)
})

test('a backlog larger than its buffer arrives whole', async (t) => {
  const backlog = range(300).map((id) => ({ id, pad: incompressible(75_000) }))
  const { run, rows, appends } = await setUp(t, ndjson(backlog))
  const { child } = run()
  const accepted = () => appends().reduce((sum, { status, rowCount }) => sum + (status === 200 ? rowCount : 0), 0)
  await until(() => child.exitCode !== null || (accepted() >= backlog.length && rows().length >= backlog.length))
  assert.equal(child.exitCode, null)
  assert.deepEqual(rows(), backlog)
})
