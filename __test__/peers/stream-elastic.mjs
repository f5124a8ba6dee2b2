// Runs inside the namespace: starts an emulator, lets the SDK stream into it, and prints what both saw.
import { json } from 'node:stream/consumers'
import { startEmulator } from 'snowfeed/emulator'
import { runPythonSdk } from './support.mjs'

const { table, pipe, batches, usePat, faults = [] } = await json(process.stdin)
const emulator = await startEmulator({ tls: true })
try {
  for (const fault of faults) emulator.fault(fault)
  const { private_key, personal_access_token, url, account, user, role } = emulator.properties
  const credentials = usePat ? { authorization_type: 'PAT', personal_access_token } : { private_key }
  const job = { table, pipe, batches, properties: { url, account, user, role, ...credentials } }
  const status = await runPythonSdk(new URL('stream_elastic.py', import.meta.url), job, { caFile: emulator.caFile })
  console.log(JSON.stringify({ status, rows: emulator.rows(table ?? pipe), requests: emulator.requests }))
} finally {
  await emulator.close()
}
