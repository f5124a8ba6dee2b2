// The CPU that each producer adds to a request of a real server, which runs in its own process. The producers and a
// baseline without one take short spells in turn, because the machine's speed drifts by more than they cost.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:net'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { startSink } from '../server/start.mjs'
import { median } from '../statistics.mjs'

const SPELLS = ['none', 'plain', 'snowfeed']
const CONNECTIONS = 32
const REQUEST = Buffer.from('GET /event HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n')
const neverSignalled = new Int32Array(new SharedArrayBuffer(4))

/** Requests leave evenly spaced, whether or not earlier ones have been answered. Timers would send them in bunches. */
async function applyLoad(sockets, rate, seconds) {
  const startMs = performance.now()
  for (let sent = 0; sent < rate * seconds; sent++) {
    Atomics.wait(neverSignalled, 0, 0, Math.max(0, startMs + (sent * 1000) / rate - performance.now()))
    sockets[sent % sockets.length].write(REQUEST)
    if (sent % sockets.length === 0) await nextTurn()
  }
}

export default async function webServer({
  rate = 1000,
  seconds = 0.25,
  warmUpSeconds = 1.5,
  samples = 12,
  poolBytes = 4e6,
}) {
  const { url, properties } = await startSink()
  const child = fork(new URL('../contestants/web-server.mjs', import.meta.url))
  const ask = async (message) => {
    child.send(message)
    return (await once(child, 'message'))[0]
  }
  const port = await ask({ sink: { url, properties }, poolBytes })
  const sockets = Array.from({ length: CONNECTIONS }, () => connect(port, '127.0.0.1').setNoDelay().resume())

  async function runRound(roundRate, spellSeconds) {
    const usPerRequest = {}
    for (const name of SPELLS) {
      await ask(name)
      await applyLoad(sockets, roundRate, spellSeconds)
      const { cpuUs, requests } = await ask('none')
      usPerRequest[name] = cpuUs / requests
    }
    return usPerRequest
  }

  // A server that has run for a while has compiled its hot code, whatever its rate.
  await runRound(10_000, warmUpSeconds)
  const rounds = []
  while (rounds.length < samples) rounds.push(await runRound(rate, seconds))
  const added = (name) => median(rounds.map((round) => round[name] - round.none))
  return { baselineUs: median(rounds.map(({ none }) => none)), plainUs: added('plain'), snowfeedUs: added('snowfeed') }
}
