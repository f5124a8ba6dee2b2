import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inspect } from 'node:util'
import { ChannelStatus } from 'snowfeed'
import { startWithMock } from '../support/mock.mjs'
import { captureLogs, numbered, start, until } from '../support/setup.mjs'

const reply = (fields, name = 'ELASTIC') => ({
  body: { channel_statuses: { [name]: { channel_name: name, channel_status_code: 'SUCCESS', ...fields } } },
})

async function statusFrom(t, answer) {
  const { channel } = await startWithMock(t, { status: () => answer })
  return channel.getChannelStatus()
}

test('the status counts the rows that were sent', async (t) => {
  const { channel } = await start(t)
  await channel.appendRowsWithWait(numbered(3))
  const status = await channel.getChannelStatus()
  assert.deepEqual(
    [status.channelName, status.statusCode, status.rowsInsertedCount, status.rowsErrorCount],
    ['ELASTIC', 'SUCCESS', 3, 0],
  )
})

test('a status before any append creates the default pipe', async (t) => {
  const { channel, requests } = await start(t)
  assert.equal((await channel.getChannelStatus()).statusCode, 'SUCCESS')
  assert.equal(requests('pipe-info').length, 1)
})

test('every field is mapped, with times as Date', async (t) => {
  const askedAtMs = Date.now()
  const { lastRefreshedOn, ...status } = await statusFrom(
    t,
    reply({
      database_name: 'D',
      schema_name: 'S',
      pipe_name: 'P',
      last_committed_offset_token: '41',
      created_on_ms: 1_700_000_000_000,
      rows_inserted: 5_000_000_000,
      rows_parsed: 5_000_000_002,
      rows_error_count: 2,
      last_error_offset_upper_bound: '40',
      last_error_message: 'Bad cast',
      last_error_timestamp_ms: 1_700_000_001_000,
      snowflake_avg_processing_latency_ms: 1200,
    }),
  )
  assert.deepEqual(status, {
    databaseName: 'D',
    schemaName: 'S',
    pipeName: 'P',
    channelName: 'ELASTIC',
    statusCode: 'SUCCESS',
    latestCommittedOffsetToken: '41',
    createdOn: new Date(1_700_000_000_000),
    rowsInsertedCount: 5_000_000_000,
    rowsParsedCount: 5_000_000_002,
    rowsErrorCount: 2,
    lastErrorOffsetTokenUpperBound: '40',
    lastErrorMessage: 'Bad cast',
    lastErrorTimestamp: new Date(1_700_000_001_000),
    serverAvgProcessingLatencyMs: 1200,
  })
  assert.ok(lastRefreshedOn instanceof Date && lastRefreshedOn >= askedAtMs)
})

test('what is absent is null, in an instance of the exported class', async (t) => {
  const status = await statusFrom(t, reply({ last_error_message: null, created_on_ms: null }))
  for (const field of [
    'latestCommittedOffsetToken',
    'createdOn',
    'lastErrorOffsetTokenUpperBound',
    'lastErrorMessage',
    'lastErrorTimestamp',
    'serverAvgProcessingLatencyMs',
  ]) {
    assert.equal(status[field], null, field)
  }
  assert.deepEqual([status.rowsInsertedCount, status.rowsParsedCount, status.rowsErrorCount], [null, null, null])
  assert.ok(status instanceof ChannelStatus)
})

test("the reference's other spellings are read too", async (t) => {
  const at = new Date(1_700_000_001_000)
  for (const last_error_timestamp of [at.getTime(), at.toISOString()]) {
    const fields = { channel_status_code: 'ACTIVE', rows_errors: 4, last_error_timestamp }
    const status = await statusFrom(t, reply(fields, 'elastic'))
    assert.deepEqual([status.statusCode, status.rowsErrorCount, status.lastErrorTimestamp], ['ACTIVE', 4, at])
  }
})

test('a reply without the channel rejects, and no status is invented', async (t) => {
  await assert.rejects(statusFrom(t, reply({}, 'OTHER')), { errorCode: 'ChannelNotFound', httpStatusCode: 404 })
})

test('three plain-text 404s are outlasted', async (t) => {
  const { emulator, channel } = await start(t)
  await channel.appendRowWithWait({ id: 0 })
  emulator.fault({ on: 'status', status: 404, body: 'Not Found', times: 3 })
  assert.equal((await channel.getChannelStatus()).rowsInsertedCount, 1)
})

test('a 404 for a missing table rejects without retries', async (t) => {
  const { emulator, channel, requests } = await start(t)
  const serverCode = 'ERR_TABLE_DOES_NOT_EXIST_NOT_AUTHORIZED'
  emulator.fault({ on: ['status', 'pipe-info'], status: 404, body: { code: serverCode }, times: Infinity })
  await assert.rejects(channel.getChannelStatus(), { errorCode: 'SfApiNotFoundError', serverCode })
  assert.ok(requests('status').length <= 2)
})

test('each rise in rowsErrorCount is logged once, without the text that may quote a row', async (t) => {
  const counts = [0, 2, 2, 3]
  const last_error_message = `Cannot cast "alice o'hara" to NUMBER`
  const status = () => reply({ rows_error_count: counts.shift(), last_error_message })
  const { channel } = await startWithMock(t, { status })
  const logs = captureLogs(t)
  while (counts.length > 0) await channel.getChannelStatus()
  await until(() => logs.length >= 2)
  assert.equal(logs.length, 2)
  assert.doesNotMatch(inspect(logs, { depth: null }), /alice/)
  assert.match(logs[0].message, /Cannot cast … to NUMBER/)
  assert.equal(logs[0].serverMessage, last_error_message)
})
