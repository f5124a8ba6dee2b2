// The contract with the service: the account of SNOWFLAKE_PROFILE, or else an emulator. See docs/contributing/testing.md.
import assert from 'node:assert/strict'
import { randomBytes, randomInt } from 'node:crypto'
import { after, before, describe, test } from 'node:test'
import { createTableClient } from 'snowfeed'
import { startEmulator } from 'snowfeed/emulator'
import { sensorRows } from '../../examples/sensors/readings.mjs'

const profilePath = process.env.SNOWFLAKE_PROFILE
const target = {
  dbName: process.env.SNOWFLAKE_DATABASE || 'SNOWFEED',
  schemaName: process.env.SNOWFLAKE_SCHEMA || 'PUBLIC',
  tableName: process.env.SNOWFLAKE_TABLE || 'SENSOR_READINGS',
}

const readings = sensorRows(randomInt(2 ** 31))
const take = (count) => Array.from({ length: count }, () => readings.next().value)

describe(`the Named contract, against ${profilePath ? 'Snowflake' : 'the emulator'}`, { timeout: 300_000 }, () => {
  const name = `snowfeed_contract_${randomBytes(4).toString('hex')}`
  const lastOffset = 'file 7&line=100'
  let emulator
  let client
  let rival
  let channel

  before(async () => {
    if (!profilePath) emulator = await startEmulator()
    const source = emulator ? { properties: emulator.properties } : { profilePath }
    const connect = () => createTableClient({ ...target, retryTimeoutMs: 60_000, ...source })
    client = await connect()
    rival = await connect()
  })

  after(async () => {
    await rival?.dropChannel(name).catch(() => {})
    await Promise.allSettled([client, rival].map((each) => each?.close({ waitForFlush: false })))
    await emulator?.close()
  })

  test('a new channel has no offset', async () => {
    const opened = await client.openChannel({ name })
    channel = opened.channel
    assert.equal(opened.status.latestCommittedOffsetToken, null)
  })

  test('rows commit with their offset, and none is rejected', async () => {
    await channel.appendRows(take(99), '1', '99')
    await channel.waitForFlush()
    await channel.appendRowWithWait(take(1)[0], lastOffset)
    const status = await channel.getChannelStatus()
    assert.deepEqual(
      [status.latestCommittedOffsetToken, status.rowsInsertedCount, status.rowsErrorCount],
      [lastOffset, 100, 0],
    )
  })

  test('a second writer resumes from that offset and fences the first', async () => {
    const { status } = await rival.openChannel({ name })
    assert.equal(status.latestCommittedOffsetToken, lastOffset)
    await assert.rejects(channel.appendRowWithWait(take(1)[0], 'fenced'), { errorCode: 'InvalidChannelError' })
  })

  test('a dropped channel has no offset', async () => {
    await rival.dropChannel(name)
    assert.equal((await rival.getLatestCommittedOffsetTokens([name]))[name], null)
  })
})
