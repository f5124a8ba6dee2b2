// Runs inside the namespace: starts an emulator, lets the SDK drive a Named channel, and prints what both saw.
import { json } from 'node:stream/consumers'
import { startEmulator } from 'snowfeed/emulator'
import { runPythonSdk } from './support.mjs'

const { batches, faults = [] } = await json(process.stdin)
const emulator = await startEmulator({ tls: true })
try {
  for (const fault of faults) emulator.fault(fault)
  const { url, account, user, role, private_key } = emulator.properties
  const properties = { url, account, user, role, private_key }
  const script = new URL('stream_named.py', import.meta.url)
  const seen = await runPythonSdk(script, { batches, properties }, { caFile: emulator.caFile })
  console.log(JSON.stringify({ seen, rows: emulator.rows('READINGS'), requests: emulator.requests }))
} finally {
  await emulator.close()
}
