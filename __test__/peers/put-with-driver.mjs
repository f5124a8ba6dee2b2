// Runs inside `runIsolated`: delivers files with putUploader on a real snowflake-sdk connection.
import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { json } from 'node:stream/consumers'
import { promisify } from 'node:util'
import { startEmulator } from 'snowfeed/emulator'
import { createFileChannel, putUploader } from 'snowfeed/files'
import { loadPeer } from './installed.mjs'
import { isIsolated } from './support.mjs'

assert.ok(isIsolated(), "Snowflake's driver may run only inside runIsolated().")

const { home, dir, stage, format, rows } = await json(process.stdin)
// Before the driver loads, or it probes cloud metadata addresses.
Object.assign(process.env, {
  SNOWFLAKE_DISABLE_PLATFORM_DETECTION: 'true',
  SNOWFLAKE_DISABLE_MINICORE: 'true',
  AWS_EC2_METADATA_DISABLED: 'true',
  HOME: home,
})
const snowflake = loadPeer('snowflake-sdk')
snowflake.configure({ logLevel: 'OFF' })

const emulator = await startEmulator()
const { properties } = emulator

async function connect(credentials) {
  const { url: accessUrl, account, user: username } = properties
  const connection = snowflake.createConnection({ accessUrl, account, username, ...credentials })
  await promisify(connection.connect).call(connection)
  return connection
}

const badLogin = await connect({ authenticator: 'PROGRAMMATIC_ACCESS_TOKEN', token: 'wrong' }).catch((error) => error)
const connection = await connect({ authenticator: 'SNOWFLAKE_JWT', privateKey: properties.private_key })
const upload = putUploader(connection, stage)
const target = { dbName: 'DB', schemaName: 'PUBLIC', pipeName: 'EVENTS' }
const channel = await createFileChannel({ ...target, properties, dir, upload, format, maxRows: 10, retryTimeoutMs: 0 })
await channel.appendAll(rows)
await channel.close()
await promisify(connection.destroy).call(connection)

const result = {
  badLogin: badLogin.message,
  rows: emulator.rows('EVENTS'),
  staged: readdirSync(emulator.stageDir),
  statements: emulator.requests.filter(({ kind }) => kind === 'sql').length,
}
await emulator.close()
console.log(JSON.stringify(result))
