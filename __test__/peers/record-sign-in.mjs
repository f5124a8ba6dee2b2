// Runs inside the namespace: signs in with the SDK and then with snowfeed, and prints the requests of each.
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { request as forward } from 'node:http'
import { createServer } from 'node:https'
import { dirname, join } from 'node:path'
import { buffer, json } from 'node:stream/consumers'
import { createTableClient } from 'snowfeed'
import { startEmulator } from 'snowfeed/emulator'
import { privateCa } from '../support/certificates.mjs'
import { TARGET } from '../support/setup.mjs'
import { runPythonSdk } from './support.mjs'

const SIGN_IN_PATH = /^\/(oauth\/|v2\/streaming\/hostname)/

const { keys, settings } = await json(process.stdin)
const cleanups = []
const { caFile, tls } = privateCa({ after: (cleanup) => cleanups.push(cleanup) }, ['127.0.0.1'])
const emulator = await startEmulator()
const recorded = []

// The emulator keeps no bodies, so this stands in front of it.
const recorder = createServer(tls, async (incoming, response) => {
  const { method, url, headers } = incoming
  const body = await buffer(incoming)
  const [answer] = await once(forward(emulator.url + url, { method, headers }).end(body), 'response')
  if (SIGN_IN_PATH.test(url)) recorded.push({ method, url, headers, body: String(body), status: answer.statusCode })
  answer.pipe(response.writeHead(answer.statusCode, answer.headers))
})
await once(recorder.listen(0, '127.0.0.1'), 'listening')

try {
  const properties = {
    ...Object.fromEntries(['account', 'user', ...keys].map((key) => [key, emulator.properties[key]])),
    ...settings,
    url: `https://127.0.0.1:${recorder.address().port}`,
  }
  // Otherwise the second token of a container would be looked for at its usual path.
  process.env.SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH = join(dirname(caFile), 'service-token')
  writeFileSync(process.env.SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH, 'service-token')
  const sdkProperties = { ...properties }
  if (properties.spcs_token_path) sdkProperties.spcs_service_token_path = process.env.SNOWFLAKE_SPCS_SERVICE_TOKEN_PATH

  const job = { table: TARGET.tableName, batches: [[{ BY: 'sdk' }]], properties: sdkProperties }
  await runPythonSdk(new URL('stream_elastic.py', import.meta.url), job, { caFile })
  const sdk = recorded.splice(0)

  process.env.SSL_CERT_FILE = caFile
  const client = await createTableClient({ ...TARGET, properties })
  await (await client.getElasticChannel()).appendRowWithWait({ BY: 'snowfeed' })
  await client.close()
  console.log(JSON.stringify({ sdk, snowfeed: recorded, rows: emulator.rows(TARGET.tableName) }))
} finally {
  recorder.close().closeAllConnections()
  await emulator.close()
  for (const cleanup of cleanups) cleanup()
}
