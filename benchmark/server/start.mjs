import { fork } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import * as http from 'node:http'
import * as https from 'node:https'
import { privateCa } from '../../__test__/support/certificates.mjs'
import { median } from '../statistics.mjs'

const ROUND_TRIP_MS = 20
const UNTIL_EXIT = { after: (cleanUp) => process.on('exit', cleanUp) }

/** The median time of a bare request on an open connection. It warms the sink too. */
async function measureRoundTrip(url, ca) {
  const transport = ca ? https : http
  const agent = new transport.Agent({ keepAlive: true, ca })
  const times = []
  for (let probe = 0; probe < 12; probe++) {
    const start = performance.now()
    const [response] = await once(transport.get(`${url}/probe`, { agent }), 'response')
    await once(response.resume(), 'end')
    times.push(performance.now() - start)
  }
  agent.destroy()
  return median(times.slice(1))
}

/** Starts the sink in its own process, which ends with this one. */
export async function startSink({ tls: secure = false } = {}) {
  const { caFile, tls } = secure ? privateCa(UNTIL_EXIT, ['127.0.0.1']) : {}
  // No execArgv, so that a profiler on the trial leaves the sink alone.
  const child = fork(new URL('sink.mjs', import.meta.url), { execArgv: [] })
  const ask = async (message) => {
    child.send(message)
    return (await once(child, 'message'))[0]
  }
  const url = await ask({ roundTripMs: ROUND_TRIP_MS, tls })
  return {
    url,
    caFile,
    properties: { url, account: 'BENCHMARK', user: 'BENCHMARK', authorization_type: 'PAT', personal_access_token: 'x' },
    counts: () => ask('counts'),
    measureRoundTrip: () => measureRoundTrip(url, caFile && readFileSync(caFile)),
  }
}
