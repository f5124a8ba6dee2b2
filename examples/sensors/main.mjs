// Streams IoT readings through an Elastic channel: `npm start`, or `npm start -- --rows 1000000`.
// The rows go to a local emulator, unless SNOWFLAKE_PROFILE names a profile.json. See docs/contributing/testing.md.
import { parseArgs } from 'node:util'
import { connect } from 'snowfeed'
import { startEmulator } from 'snowfeed/emulator'
import { sensorRows } from './readings.mjs'

const { values } = parseArgs({ options: { rows: { type: 'string', default: '200000' } } })
const total = Number(values.rows)
if (!Number.isSafeInteger(total) || total < 1) {
  console.error('--rows takes a positive whole number.')
  process.exit(2)
}

const dbName = process.env.SNOWFLAKE_DATABASE || 'SNOWFEED'
const schemaName = process.env.SNOWFLAKE_SCHEMA || 'PUBLIC'
const tableName = process.env.SNOWFLAKE_TABLE || 'SENSOR_READINGS'
const format = (number) => Math.round(number).toLocaleString('en-US')

const emulator = process.env.SNOWFLAKE_PROFILE ? undefined : await startEmulator()
// Without `properties`, a connection takes its settings from the environment.
const snowflake = connect({ clientName: 'sensors', dbName, schemaName, properties: emulator?.properties })
const channel = snowflake.table(tableName)
// The first append would sign in too, but this shows a wrong key before any row is made.
await snowflake.ready()

console.log(
  `Streaming ${format(total)} readings to ${dbName}.${schemaName}.${tableName} in ${emulator ? 'a local emulator' : 'Snowflake'}`,
)
if (emulator) {
  console.log('Faults ahead: a reply lost after its rows were stored, a 503, a 429 and an expired token\n')
  emulator.fault({ reset: true, stage: 'after' })
  emulator.fault({ status: 503 })
  emulator.fault({ status: 429 })
  emulator.fault({ expireTokens: true })
}

// The handlers hear of each batch once, with the token of every append in it.
let acknowledged = 0
let retried = 0
let tenthsShown = 0
channel.setSuccessHandler(({ appendTokens, retryCount }) => {
  acknowledged += appendTokens.length
  if (retryCount > 0) retried += appendTokens.length
  const tenths = Math.floor((10 * acknowledged) / total)
  if (tenths === tenthsShown) return
  tenthsShown = tenths
  console.log(`[${'#'.repeat(tenths).padEnd(10)}] ${format(acknowledged)} acknowledged`)
})
channel.setErrorHandler(({ appendTokens, error }) => {
  console.error(`${format(appendTokens.length)} rows failed: ${error.message}`)
  process.exitCode = 1
})

/** A full buffer refuses the row and keeps nothing of it, so it is safe to wait and append it again. */
async function append(row) {
  for (;;) {
    try {
      return channel.appendRow(row, row.EVENT_ID)
    } catch (error) {
      if (error.errorCode !== 'ReceiverSaturated') throw error
      await channel.waitForCapacity()
    }
  }
}

const startedAtMs = performance.now()
let appended = 0
for (const row of sensorRows(Date.now(), total)) {
  await append(row)
  // Real readings arrive over I/O. These do not, so let the handlers and the emulator run now and then.
  if (++appended % 1000 === 0) await new Promise(setImmediate)
}
await channel.waitForFlush({ timeoutMs: 120_000 })
const seconds = (performance.now() - startedAtMs) / 1000
const status = await channel.getChannelStatus()
await snowflake.close()

const report = (label, value) => console.log(`${label.padEnd(19)}${value}`)
console.log()
report('Rows acknowledged', format(acknowledged))
if (emulator) {
  const stored = emulator.rows(tableName, { raw: true })
  report('Rows stored', format(stored.length))
  report('Duplicates', `${format(stored.length - new Set(stored).size)} (retryCount flagged ${format(retried)} rows)`)
  await emulator.close()
} else {
  report('Rows stored', `${format(status.rowsInsertedCount)} (the channel's total so far, which lags)`)
  report('Duplicates', `at most those of the ${format(retried)} rows that retryCount flagged`)
}
report('Rows a second', format(acknowledged / seconds))
report('Channel status', `${status.statusCode}, ${format(status.rowsErrorCount)} row errors`)
