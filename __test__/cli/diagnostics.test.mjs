import assert from 'node:assert/strict'
import { test } from 'node:test'
import { assertExit } from '../emulator/kit.mjs'
import { emulatedProject, projectWith } from '../support/cli.mjs'
import { connect, emulate } from '../support/setup.mjs'

const TABLE = ['--table', 'DB.PUBLIC.EVENTS']

async function sendRows(t, { emulator }, rows) {
  await (await (await connect(t, emulator.properties)).getElasticChannel()).appendRowsWithWait(rows)
}

test('doctor warns of a misspelt property, also when the key step fails because of it', async (t) => {
  const { role, private_key, ...properties } = (await emulate(t)).properties
  const checksWith = async (more) =>
    JSON.parse((await projectWith(t, { ...properties, ...more }).run(['doctor', '--json'])).stdout)

  const { ok, checks } = await checksWith({ private_key, rolle: role })
  assert.deepEqual([ok, checks[0].step, checks[0].result], [true, 'profile', 'warning'])
  assert.match(checks[0].detail, /"rolle".*"role"/)

  const [profile, key] = (await checksWith({ private_kye: private_key })).checks
  assert.deepEqual([profile.result, key.result], ['warning', 'failed'])
  assert.match(profile.detail, /"private_kye".*"private_key"/)
})

test("doctor's fixes name only what the command has", async (t) => {
  const { emulator, run } = await emulatedProject(t)
  const body = { channel_statuses: { ELASTIC: { channel_status_code: 'ERR_BROKEN' } } }
  emulator.fault({ on: 'status', body, times: Infinity })
  const { stdout } = assertExit(await run(['doctor', '--table', 'DB.PUBLIC."my events"']), 1)
  assert.match(stdout, /snowfeed status --table 'DB\.PUBLIC\."my events"' --last-error/)

  emulator.fault({ on: 'all', hang: true })
  assert.match((await run(['doctor', '--timeout', '0.2'])).stdout, /did not answer within 200 ms/)
})

test('a row that the last error quotes cannot add a line to status, or steer the terminal', async (t) => {
  const project = await emulatedProject(t, { rejectRow: (row) => `Cannot cast ${row.text}` })
  await sendRows(t, project, [{ text: 'a\u001b[2J\nb' }])
  const { stdout } = assertExit(await project.run(['status', ...TABLE, '--last-error']), 0)
  assert.match(stdout, /Cannot cast a \[2J b\n$/)
})

test('the summary of errors masks a nested value that was cut short', async (t) => {
  const reason = 'Failed to cast variant value {"home":{"zip":1},"name":"Alice Private'
  const tables = [{ name: 'DB.PUBLIC.EVENTS', columns: { ID: 'NUMBER' } }]
  const project = await emulatedProject(t, { tables, rejectRow: () => reason })
  await sendRows(t, project, [{ ID: 1 }])
  const { groups } = JSON.parse(assertExit(await project.run(['errors', ...TABLE, '--json']), 0).stdout)
  assert.equal(groups[0].reason, "Failed to cast variant value '…'")
})
