import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import { inspect } from 'node:util'
import { createClient, createTableClient, StreamingIngestError } from 'snowfeed'
import { captureLogs, connect, emulate, start, TARGET, temporaryDirectory } from '../support/setup.mjs'

const configError = (message) => ({ errorCode: 'ConfigError', httpStatusCode: 400, message })

function writeProfile(t, text) {
  const path = join(temporaryDirectory(t), 'profile.json')
  writeFileSync(path, text)
  return path
}

test('require and import give the same classes', () => {
  assert.equal(createRequire(import.meta.url)('snowfeed').StreamingIngestError, StreamingIngestError)
})

test('StreamingIngestError can be built by a caller', () => {
  const error = new StreamingIngestError('Fatal', 'It broke', 500, 'Internal Server Error')
  assert.ok(error instanceof Error)
  assert.deepEqual(
    [error.name, error.errorCode, error.httpStatusCode, error.httpStatusName],
    ['StreamingIngestError', 'Fatal', 500, 'Internal Server Error'],
  )
  assert.match(error.message, /It broke/)
})

test('a client and its one Elastic channel say what they write to', async (t) => {
  const { client, channel } = await start(t, { clientName: 'mine' })
  assert.equal(await client.getElasticChannel(), channel)
  assert.deepEqual([client.clientName, channel.channelName], ['mine', 'ELASTIC'])
  for (const { dbName, schemaName, pipeName } of [client, channel]) {
    assert.deepEqual([dbName, schemaName, pipeName], ['DB', 'PUBLIC', 'EVENTS-STREAMING'])
  }
})

describe('options', () => {
  test('a bad one is named, before any request', async (t) => {
    const emulator = await emulate(t)
    const bad = {
      dbName: [undefined, '', 7],
      schemaName: [undefined, ''],
      tableName: [undefined, ''],
      clientName: [7],
      profilePath: [7],
      compression: ['brotli', true],
      lingerMs: [-1, Number.NaN, '50'],
      maxBufferedBytes: [0, -1, '1024'],
      maxInFlightRequests: [0, 1.5],
      connectTimeoutMs: [-1, Number.NaN],
      requestTimeoutMs: [0, -1],
      retryTimeoutMs: [-1, '1'],
    }
    for (const [name, values] of Object.entries(bad)) {
      for (const value of values) {
        const creating = connect(t, emulator.properties, { [name]: value })
        await assert.rejects(creating, configError(new RegExp(name)), `${name}: ${inspect(value)}`)
      }
    }
    assert.deepEqual(emulator.requests, [])
  })

  test('they are required', async () => {
    await assert.rejects(createTableClient(), { errorCode: 'ConfigError' })
    await assert.rejects(createClient(null), { errorCode: 'ConfigError' })
  })

  test('createClient needs a pipe', async (t) => {
    const { properties } = await emulate(t)
    await assert.rejects(createClient({ dbName: 'DB', schemaName: 'PUBLIC', properties }), configError(/pipeName/))
  })
})

describe('properties', () => {
  test('a bad or missing one is named, before any request', async (t) => {
    const emulator = await emulate(t)
    for (const [change, message] of [
      [{ user: undefined }, /user/],
      [{ private_key: undefined }, /private_key/],
      [{ authorization_type: 'PASSWORD' }, /authorization_type/],
      [{ authorization_type: 'PAT', personal_access_token: undefined }, /personal_access_token/],
      [{ binary_input_format: 'BASE32' }, /binary_input_format/],
      [{ url: emulator.url.replace('http', 'ftp') }, /url/i],
      [{ url: 'http://127.0.0.1:port' }, /url/i],
      ...['two words', 'a(b)', 'a\\b', 'é', 'a'.repeat(65)].map((application) => [{ application }, /application/]),
    ]) {
      await assert.rejects(connect(t, { ...emulator.properties, ...change }), configError(message), inspect(change))
    }
    assert.deepEqual(emulator.requests, [])
  })

  test('an unknown key gets a warning with the nearest known key', async (t) => {
    const logs = captureLogs(t)
    await start(t, { properties: { private_key_pasphrase: 'hunter2' } })
    const warnings = inspect(logs.filter((record) => /warn/i.test(record.level)))
    assert.match(warnings, /private_key_pasphrase/)
    assert.match(warnings, /private_key_passphrase/)
    assert.doesNotMatch(warnings, /hunter2/)
  })
})

describe('a profile file', () => {
  for (const [name, prefix] of [
    ['signs a client in', ''],
    ['may start with a byte-order mark', '\ufeff'],
  ]) {
    test(name, async (t) => {
      const emulator = await emulate(t)
      const profilePath = writeProfile(t, prefix + JSON.stringify(emulator.properties))
      const client = await connect(t, undefined, { profilePath })
      await (await client.getElasticChannel()).appendRowWithWait({ id: 0 })
      assert.deepEqual(emulator.rows(TARGET.tableName), [{ id: 0 }])
    })
  }

  test('is overridden by properties, key by key', async (t) => {
    const emulator = await emulate(t)
    const profile = { ...emulator.properties, user: 'SOMEONE_ELSE', binary_input_format: 'HEX' }
    const profilePath = writeProfile(t, JSON.stringify(profile))
    const client = await connect(t, { user: emulator.properties.user, private_key: undefined }, { profilePath })
    assert.equal(client.binaryInputFormat, 'HEX')
  })

  test('that is missing or is not a JSON object is named', async (t) => {
    const missing = join(temporaryDirectory(t), 'profile.json')
    for (const profilePath of [missing, ...['{"url":', '[]', 'null'].map((text) => writeProfile(t, text))]) {
      await assert.rejects(connect(t, undefined, { profilePath }), configError(/profile\.json/))
    }
  })
})
