// The contract with the service: the account of SNOWFLAKE_PROFILE, or else an emulator. See docs/contributing/testing.md.
import assert from 'node:assert/strict'
import { randomInt } from 'node:crypto'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { after, before, describe, test } from 'node:test'
import { setTimeout as delay } from 'node:timers/promises'
import { createClient, createTableClient } from 'snowfeed'
import { startEmulator } from 'snowfeed/emulator'
import { sensorRows } from '../../examples/sensors/readings.mjs'
import { newKey, pem } from '../support/keys.mjs'

const profilePath = process.env.SNOWFLAKE_PROFILE
const schema = {
  dbName: process.env.SNOWFLAKE_DATABASE || 'SNOWFEED',
  schemaName: process.env.SNOWFLAKE_SCHEMA || 'PUBLIC',
}
const tableName = process.env.SNOWFLAKE_TABLE || 'SENSOR_READINGS'
const COMMIT_TIMEOUT_MS = 120_000

const readings = sensorRows(randomInt(2 ** 31))
const take = (count) => Array.from({ length: count }, () => readings.next().value)

describe(`the Elastic contract, against ${profilePath ? 'Snowflake' : 'the emulator'}`, () => {
  let emulator
  let observer
  let baseline
  let acknowledged = 0

  function options({ properties, ...rest } = {}) {
    const source = emulator ? { properties: { ...emulator.properties, ...properties } } : { profilePath, properties }
    return { ...schema, retryTimeoutMs: 60_000, ...source, ...rest }
  }

  async function channelOf(t, creating) {
    const client = await creating
    t.after(() => client.close())
    return client.getElasticChannel()
  }

  const open = (t, overrides) => channelOf(t, createTableClient(options({ tableName, ...overrides })))
  const status = async () => (await observer.getElasticChannel()).getChannelStatus()

  /** Sends `count` readings, one promise each, and checks that the handler names each once. */
  async function assertAcknowledges(channel, count) {
    const rows = take(count)
    const tokens = []
    channel.setSuccessHandler(({ appendTokens }) => tokens.push(...appendTokens))
    await Promise.all(rows.map((row) => channel.appendRowWithWait(row, row.EVENT_ID)))
    acknowledged += count
    assert.deepEqual(tokens.sort(), rows.map((row) => row.EVENT_ID).sort())
  }

  before(async () => {
    if (!profilePath) emulator = await startEmulator()
    observer = await createTableClient(options({ tableName }))
    // A new pipe may have no Elastic channel until its first append.
    await assertAcknowledges(await observer.getElasticChannel(), 1)
    baseline = await status()
    acknowledged = 0
  })

  after(async () => {
    await observer?.close()
    await emulator?.close()
  })

  test('the channel reports a healthy status', () => {
    assert.match(baseline.statusCode, /^(SUCCESS|ACTIVE)$/)
    assert.equal(baseline.channelName.toUpperCase(), 'ELASTIC')
  })

  for (const compression of ['zstd', 'gzip', 'none']) {
    test(`rows are acknowledged with compression ${compression}`, async (t) => {
      await assertAcknowledges(await open(t, { compression }), 100)
    })
  }

  test('full batches are acknowledged side by side', async (t) => {
    await assertAcknowledges(await open(t), 20_000)
  })

  test('the default pipe takes rows by its own name', async (t) => {
    await assertAcknowledges(await channelOf(t, createClient(options({ pipeName: observer.pipeName }))), 10)
  })

  test('JSON text, rich values, iterables and streams are acknowledged', async (t) => {
    const channel = await open(t)
    const [plain, rich] = take(2)
    const METADATA = { big: 2n ** 70n, bytes: Buffer.from('bytes'), set: new Set([1]), text: 'größe 語 😀\n' }
    await channel.appendJsonWithWait(JSON.stringify(plain, null, 2))
    await channel.appendRowWithWait({ ...rich, READING_TS: new Date(-1), HUMIDITY: Number.NaN, METADATA })
    await pipeline(Readable.from(take(10)), channel.createWriteStream())
    assert.equal(await channel.appendAll(take(10)), 10)
    acknowledged += 22
  })

  test('close waits for pending rows', async () => {
    const client = await createTableClient(options({ tableName }))
    const channel = await client.getElasticChannel()
    const tokens = []
    channel.setSuccessHandler(({ appendTokens }) => tokens.push(...appendTokens))
    channel.appendRows(take(10), 'last')
    await client.close()
    acknowledged += 10
    assert.deepEqual(tokens, ['last'])
  })

  test('a key that the account does not know is refused at creation', async () => {
    // The user does not exist either, so that no failed sign-in counts against a real one.
    const properties = {
      authorization_type: 'JWT',
      user: 'SNOWFEED_NO_SUCH_USER',
      private_key: pem(newKey()),
      private_key_passphrase: '',
    }
    await assert.rejects(createTableClient(options({ tableName, properties })), { errorCode: 'SfApiAuthError' })
  })

  test('every acknowledged row is inserted, and none is rejected', async () => {
    const deadline = Date.now() + COMMIT_TIMEOUT_MS
    const rise = (now, field) => (now[field] ?? 0) - (baseline[field] ?? 0)
    let now = await status()
    while (rise(now, 'rowsInsertedCount') + rise(now, 'rowsErrorCount') < acknowledged && Date.now() < deadline) {
      await delay(1000)
      now = await status()
    }
    assert.equal(rise(now, 'rowsErrorCount'), 0, now.lastErrorMessage ?? undefined)
    const inserted = rise(now, 'rowsInsertedCount')
    assert.ok(acknowledged > 0 && inserted >= acknowledged, `${inserted} of ${acknowledged} rows were inserted`)
  })
})
