import assert from 'node:assert/strict'
import { test } from 'node:test'
import { emulatedProject } from '../support/cli.mjs'
import { connect } from '../support/setup.mjs'

const STATUS = ['status', '--table', 'DB.PUBLIC.EVENTS']

test("status shows the Elastic channel's counts, and the last error only on request", async (t) => {
  const { emulator, run } = await emulatedProject(t, { rejectRow: (row) => row.bad && `Cannot cast ${row.bad}` })
  const channel = await (await connect(t, emulator.properties)).getElasticChannel()
  await channel.appendRowsWithWait([{ id: 1 }, { id: 2 }, { bad: 'private' }])

  const text = await run(STATUS)
  assert.equal(text.code, 0)
  assert.match(text.stdout, /Rows inserted +2\n +Rows rejected +1\n/)
  const json = await run([...STATUS, '--json'])
  assert.equal(JSON.parse(json.stdout).channels[0].rowsParsedCount, 3)
  assert.doesNotMatch(JSON.stringify([text, json]), /private/)
  assert.match((await run([...STATUS, '--last-error'])).stdout, /Cannot cast private/)
})

test('status shows Named channels, and fails for one that is unknown or unhealthy', async (t) => {
  const { emulator, run } = await emulatedProject(t)
  const { channel } = await (await connect(t, emulator.properties)).openChannel({ name: 'EU' })
  await channel.appendRowWithWait({ id: 1 }, 'offset-1')

  const { code, stdout, stderr } = await run([...STATUS, '--channel', 'eu', 'US'])
  assert.equal(code, 1)
  assert.match(stdout, /Committed offset +offset-1/)
  assert.match(stderr, /no channel US/)
  assert.equal((await run([...STATUS, '--channel', 'EU'])).code, 0)
  emulator.fault({ on: 'status', invalidate: 'ERR_CHANNEL_MUST_BE_REOPENED' })
  assert.equal((await run([...STATUS, '--channel', 'EU'])).code, 1)
})
