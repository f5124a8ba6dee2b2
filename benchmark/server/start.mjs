import { fork } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import * as http from 'node:http'
import * as https from 'node:https'

const ROUND_TRIP_MS = 20
const UNTIL_EXIT = { after: (cleanUp) => process.on('exit', cleanUp) }

// Imported late, because it loads the whole test setup.
async function newCertificates() {
  const { privateCa } = await import('../../__test__/support/certificates.mjs')
  return privateCa(UNTIL_EXIT, ['127.0.0.1'])
}

/** The fastest bare request on an open connection, since a slow one would flatter every target judged by it. */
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
  return Math.min(...times)
}

/** Starts the sink in its own process, which ends with this one. */
export async function startSink({ tls: secure = false } = {}) {
  const { caFile, tls } = secure ? await newCertificates() : {}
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
    refuseRows: (isRefusingRows) => ask({ isRefusingRows }),
    stall: (isStalled) => ask({ isStalled }),
    measureRoundTrip: () => measureRoundTrip(url, caFile && readFileSync(caFile)),
  }
}
