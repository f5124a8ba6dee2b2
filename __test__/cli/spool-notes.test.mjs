import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { test } from 'node:test'
import { assertExit } from '../emulator/kit.mjs'
import { emulatedProject, projectWith, runCli } from '../support/cli.mjs'
import { startConnection, tableNames } from '../support/connections.mjs'
import { startMock } from '../support/mock.mjs'
import { temporaryDirectory } from '../support/setup.mjs'

const REJECTS_BAD_ROWS = { rejectRow: (row) => row.bad && `Cannot cast '${row.bad}'` }

/** A spool in which these rows wait for each of the tables. */
async function spoolOf(t, rows, tableOptions, tables = ['EVENTS']) {
  const { connection, emulator, dir } = await startConnection(t, { spool: {} })
  emulator.fault({ on: 'all', status: 503, times: Infinity })
  for (const table of tables) await connection.table(table, tableOptions).appendRowsToSpool(rows)
  await connection.close({ waitForFlush: false })
  return dir
}

for (const [pipe, tableOptions] of Object.entries({ default: undefined, custom: { pipeName: 'MY_PIPE' } })) {
  test(`drain fails for the rows that a ${pipe} pipe rejects after acknowledging them, and only those`, async (t) => {
    const { run } = await emulatedProject(t, REJECTS_BAD_ROWS)
    const drain = async (rows, ...args) => run(['spool', 'drain', await spoolOf(t, rows, tableOptions), ...args])

    const { stdout, stderr } = assertExit(await drain([{ id: 1 }, { bad: 'private' }]), 1)
    assert.equal(stdout, 'Sent 2 rows.\n')
    assert.match(stderr, /rejected 1 row.*snowfeed errors/)
    assert.doesNotMatch(stderr, /private/)
    assert.equal(JSON.parse(assertExit(await drain([{ bad: 'a' }], '--json'), 1).stdout).ok, false)
    assert.equal(assertExit(await drain([{ id: 2 }]), 0).stderr, '')
  })
}

test('drain sends the rows although no status can be read, and says that some may be rejected', async (t) => {
  const { emulator, run } = await emulatedProject(t)
  emulator.fault({ on: 'status', status: 400, times: Infinity })
  const { stdout, stderr } = assertExit(await run(['spool', 'drain', await spoolOf(t, [{ id: 1 }]), '--json']), 0)
  assert.match(stderr, /may still reject/)
  const { rejectedRows, isCountFinal } = JSON.parse(stdout)
  assert.deepEqual({ rejectedRows, isCountFinal }, { rejectedRows: null, isCountFinal: false })
  assert.deepEqual(emulator.rows('EVENTS'), [{ id: 1 }])
})

test("another producer's rows in one table do not hide those that a slower table rejects", async (t) => {
  let [othersRows, slowAnswers] = [0, 0]
  const mock = await startMock(t, {
    status({ path }) {
      othersRows += 100
      const isCounted = !path.includes('BUSY') && mock.requests('append').length === 2 && ++slowAnswers > 2
      const counts = { rows_parsed: path.includes('BUSY') ? othersRows : +isCounted, rows_error_count: +isCounted }
      return { body: { channel_statuses: { ELASTIC: { channel_status_code: 'SUCCESS', ...counts } } } }
    },
  })
  const dir = await spoolOf(t, [{ id: 1 }], undefined, ['BUSY', 'SLOW'])
  const { stdout } = assertExit(await projectWith(t, mock.properties).run(['spool', 'drain', dir, '--json']), 1)
  assert.equal(JSON.parse(stdout).rejectedRows, 1)
})

test("one table's refused row does not hide another's rejected one", async (t) => {
  const { emulator, run } = await emulatedProject(t, REJECTS_BAD_ROWS)
  emulator.fault({ status: 400, body: { code: 'ERR_ROW_IS_INVALID' }, when: ({ path }) => path.includes('REFUSES') })
  const dir = await spoolOf(t, [{ bad: 'a' }], undefined, ['REFUSES', 'REJECTS'])
  const { failedRows, rejectedRows } = JSON.parse((await run(['spool', 'drain', dir, '--json'])).stdout)
  assert.deepEqual({ failedRows, rejectedRows }, { failedRows: 1, rejectedRows: 1 })
})

test('statuses that hang do not keep the rows of many tables from leaving', async (t) => {
  const mock = await startMock(t, { status: () => new Promise(() => {}) })
  const dir = await spoolOf(t, [{ id: 1 }], undefined, tableNames(40))
  const { stdout } = await projectWith(t, mock.properties).run(['spool', 'drain', dir, '--json', '--timeout', '5'])
  const { sentRows, isCountFinal } = JSON.parse(stdout)
  assert.deepEqual({ sentRows, isCountFinal }, { sentRows: 40, isCountFinal: false })
})

test('drain sends the rows of a table whose name ends like that of a pipe', async (t) => {
  const { emulator, run } = await emulatedProject(t)
  assertExit(await run(['spool', 'drain', await spoolOf(t, [{ id: 1 }], undefined, ['"A-STREAMING"'])]), 0)
  assert.deepEqual(emulator.rows('"A-STREAMING"'), [{ id: 1 }])
})

test("drain's log does not refer to a property of an error", async (t) => {
  const { emulator, run } = await emulatedProject(t)
  emulator.fault({ status: 400, body: { code: 'ERR_ROW_IS_INVALID', message: 'Row 1 is invalid.' } })
  const { stderr } = assertExit(await run(['spool', 'drain', await spoolOf(t, [{ id: 1 }])]), 1)
  assert.doesNotMatch(stderr, /serverMessage/)
})

test('each command names the spools within a directory, whose rows it does not see', async (t) => {
  const [{ run }, dir] = [await emulatedProject(t), await spoolOf(t, [{ id: 1 }])]
  for (const command of ['status', 'export', 'drain']) {
    const { stderr } = await run(['spool', command, dirname(dir)])
    assert.ok(stderr.includes(`note: ${dir} is a separate spool`), stderr)
  }
})

test('a path that is no directory is not put down to the disk', async (t) => {
  const cwd = temporaryDirectory(t)
  writeFileSync(join(cwd, 'file'), '')
  for (const path of ['absent', 'file']) {
    const { stderr } = assertExit(await runCli(['spool', 'status', path], { cwd }), 1)
    assert.match(stderr, new RegExp(`^error: There is no directory ${path}\\.`))
  }
})

test('export names the files whose rows it leaves out', async (t) => {
  const dir = await spoolOf(t, [{ id: 1 }])
  writeFileSync(join(dir, 'dead-letter.DB.PUBLIC.EVENTS.ndjson'), '{"id":0}\n')
  const { stdout, stderr } = assertExit(await runCli(['spool', 'export', dir]), 0)
  assert.equal(stdout, '{"id":1}\n')
  assert.match(stderr, /dead-letter\.DB\.PUBLIC\.EVENTS\.ndjson holds refused rows/)

  writeFileSync(join(dir, 'owner-1.spool3'), 'From a later release')
  const other = assertExit(await runCli(['spool', 'export', dir, '--table', 'DB.PUBLIC.OTHER']), 1)
  assert.match(other.stderr, /owner-1\.spool3 cannot be read/)
})
