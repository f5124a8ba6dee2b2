// Runs inside the loopback-only namespace: starts the sink there, then Snowflake's SDK.
import { json } from 'node:stream/consumers'
import { runPythonSdk } from '../../../__test__/peers/support.mjs'
import { keyPairProperties } from '../../key-pair.mjs'
import { startSink } from '../../server/start.mjs'
import { buildPool } from '../../shapes.mjs'

const { bufferMs, poolBytes, ...job } = await json(process.stdin)
const sink = await startSink({ tls: true })
const roundTripMs = await sink.measureRoundTrip()
const properties = { ...keyPairProperties(sink), max_append_request_buffer_duration_ms: bufferMs }
const { rows } = buildPool('sensor', { poolBytes })
const figures = await runPythonSdk(new URL('produce.py', import.meta.url), { ...job, properties, rows }, sink)
console.log(JSON.stringify({ ...figures, roundTripMs }))
process.exit()
