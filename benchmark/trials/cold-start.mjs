// From `require` to the first acknowledgement, with key-pair sign-in over TLS.
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { keyPairProperties } from '../key-pair.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'

const FIRST_ROW = fileURLToPath(new URL('../contestants/first-row.cjs', import.meta.url))

export default async function coldStart() {
  const sink = await startSink({ tls: true })
  const roundTripMs = await sink.measureRoundTrip()
  const job = { properties: keyPairProperties(sink), row: buildPool('sensor', { poolBytes: 1 }).next() }
  const options = { input: JSON.stringify(job), env: { ...process.env, SSL_CERT_FILE: sink.caFile }, encoding: 'utf8' }
  // A profiler's flags are passed on, since the work happens in the child.
  const output = execFileSync(process.execPath, [...process.execArgv, FIRST_ROW], options)
  // The first status travels beside the append, and nothing waits for it.
  const requests = (await sink.counts()).kinds.filter((kind) => kind !== 'status').length
  return { coldStartMs: Number.parseFloat(output), requests, roundTripMs }
}
