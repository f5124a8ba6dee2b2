// Fakes the clock and the timers, and then uses every part of the emulator that tells or waits for the time.
import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { mock } from 'node:test'
import { createTableClient, setLogger } from 'snowfeed'
import { bearer, connect, send } from './rest.mjs'

const [kind, fakeTime, moment] = process.argv.slice(2)
const require = createRequire(import.meta.url)
const timers = require('node:timers')
const { setTimeout: realSetTimeout } = timers
const { now: realNow } = Date
const fakeMs = Date.parse(fakeTime)

/** What Jest's and Vitest's fake timers replace, with a `Date` that also ignores its arguments. */
function freezeEverything() {
  globalThis.Date = class extends Date {
    constructor() {
      super(fakeMs)
    }
    static now = () => fakeMs
  }
  performance.now = () => 0
  process.hrtime = Object.assign(() => [0, 0], { bigint: () => 0n })
  const timer = { ref: () => timer, unref: () => timer }
  for (const name of ['setTimeout', 'setInterval', 'setImmediate']) {
    for (const owner of [globalThis, timers]) owner[name] = () => timer
    require('node:timers/promises')[name] = () => new Promise(() => {})
  }
}

function fakeAt(now) {
  if (now !== moment) return
  if (kind === 'node:test') mock.timers.enable({ now: fakeMs })
  else freezeEverything()
}

async function until(condition) {
  while (!(await condition())) await new Promise((resolve) => realSetTimeout(resolve, 5))
}

const startMs = realNow()
function assertReal(timeMs) {
  assert.ok(timeMs >= startMs && timeMs <= realNow(), `${timeMs} is not the real time`)
}

setLogger(() => {})
// The bare client's module has loaded the emulator, which must load afresh.
delete require.cache[require.resolve('snowfeed/emulator')]
fakeAt('before it loads')
const { startEmulator } = require('snowfeed/emulator')
fakeAt('before it starts')
const emulator = await startEmulator({ tls: true, latencyMs: 5, rejectRow: (row) => row.error })
fakeAt('after it starts')
process.env.SSL_CERT_FILE = emulator.caFile

const open = (properties) =>
  createTableClient({
    dbName: 'DB',
    schemaName: 'PUBLIC',
    tableName: 'EVENTS',
    properties: { ...emulator.properties, ...properties },
  })

for (const authorization_type of ['JWT', 'OAUTH']) {
  const client = await open({ authorization_type })
  await (await client.getElasticChannel()).appendRowsWithWait([{ id: authorization_type }, { error: 'bad' }])
  await client.close()
}

// The bare client signs in JavaScript, so by the fake clock.
const bare = await connect(emulator)
const { ELASTIC } = JSON.parse((await bare.status('EVENTS-STREAMING')).text).channel_statuses
assertReal(ELASTIC.created_on_ms)
assertReal(ELASTIC.last_error_timestamp_ms)
const { exp } = JSON.parse(Buffer.from(bare.token.split('.')[1], 'base64url'))
const lifetimeMs = exp * 1000 - Math.max(realNow(), Date.now())
assert.ok(Math.abs(lifetimeMs - 3_600_000) < 120_000, 'the scoped token lasts an hour by the later clock')

const client = await open()
const { channel } = await client.openChannel({ name: 'C' })
emulator.fault({ failoverMs: 50, delayMs: 5 })
await channel.appendRowWithWait({ id: 'named' }, '1')
await client.close()
assert.deepEqual(emulator.rows('EVENTS'), [{ id: 'JWT' }, { id: 'OAUTH' }, { id: 'named' }])
assert.ok(emulator.requests.at(-1).receivedAtMs - emulator.requests[0].receivedAtMs >= 50)

const headers = { ...bearer(emulator.properties.personal_access_token), 'content-type': 'application/json' }
const report = async () =>
  JSON.parse((await send(emulator, 'GET', '/v1/data/pipes/D.S.P/insertReport', { headers })).text)
writeFileSync(join(emulator.stageDir, 'a'), '{}\n')
await send(emulator, 'POST', '/v1/data/pipes/D.S.P/insertFiles', { headers, body: '{"files":[{"path":"a"}]}' })
await until(async () => (await report()).files.length === 1)
assertReal(Date.parse((await report()).files[0].lastInsertTime))

await emulator.close()
console.log('done')
