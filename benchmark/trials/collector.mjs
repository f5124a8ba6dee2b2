// Load on `snowfeed collect` with its spool, and on a server that only parses. Each runs in its own process. They take
// short spells in turn, because the machine's speed drifts.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { directoryOnDisk } from '../disk.mjs'
import { openLoad, postOf } from '../http-load.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'
import { median } from '../statistics.mjs'

const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url))
const BARE = fileURLToPath(new URL('../contestants/bare-server.mjs', import.meta.url))
const [WRITE_KEY, ORIGIN] = ['bEnChMaRk0123456789bEnChMaRk0123', 'https://shop.example.com']
const AUTHORIZATION = { authorization: `Basic ${btoa(`${WRITE_KEY}:`)}` }

function eventOf({ event_id, event, time, user_id, session_id, url, referrer, user_agent, ...properties }) {
  const context = {
    page: { url, referrer },
    userAgent: user_agent,
    library: { name: 'analytics.js', version: '1.84.3' },
  }
  const ids = { messageId: event_id, userId: user_id?.toString() ?? null, anonymousId: session_id }
  return { timestamp: time, integrations: {}, type: 'track', event, properties, context, ...ids }
}

/** A single event comes as Segment's browser library sends it, and a batch as its Node library does. */
function requestsOf(events, batch) {
  const envelope = { writeKey: WRITE_KEY, sentAt: new Date() }
  if (batch === 1) {
    const headers = { ...AUTHORIZATION, 'content-type': 'text/plain', origin: ORIGIN, 'user-agent': 'Mozilla/5.0' }
    return events.map((event) => postOf('/v1/t', headers, JSON.stringify({ ...event, ...envelope })))
  }
  const headers = { ...AUTHORIZATION, 'content-type': 'application/json' }
  return Array.from({ length: Math.floor(events.length / batch) }, (_, index) => {
    const body = { batch: events.slice(index * batch, (index + 1) * batch), ...envelope }
    return postOf('/v1/batch', headers, JSON.stringify(body))
  })
}

async function collectArguments() {
  const directory = directoryOnDisk()
  const profile = join(directory, 'profile.json')
  writeFileSync(profile, JSON.stringify((await startSink()).properties))
  const access = ['--write-key', `web=${WRITE_KEY}`, '--allow-origin', ORIGIN]
  return [CLI, 'collect', '--port', '0', '--profile', profile, '--spool', join(directory, 'spool'), ...access]
}

async function startServer(args) {
  // A profiler on the trial is meant for the server.
  const child = spawn(process.execPath, [...process.execArgv, ...args], { stdio: ['ignore', 'pipe', 'inherit'] })
  process.prependListener('exit', () => child.kill('SIGKILL'))
  const exited = once(child, 'exit')
  const lines = createInterface(child.stdout)
  const [line] = await Promise.race([once(lines, 'line'), exited])
  const port = /http:\/\/127\.0\.0\.1:(\d+)/.exec(line)?.[1]
  if (!port) throw new Error('The server did not start.')
  async function stop() {
    let output = ''
    lines.on('line', (line) => {
      output += line
    })
    child.kill('SIGTERM')
    if ((await exited)[0] !== 0 || output.includes('stay in')) throw new Error('The server did not send everything.')
  }
  return { port: Number(port), stop }
}

export default async function collector({
  batch = 1,
  connections = 256,
  seconds = 1,
  warmUpSeconds = 2,
  samples = 7,
  poolBytes = 17e6,
}) {
  const requests = requestsOf(buildPool('clickstream', { poolBytes }).rows.map(eventOf), batch)
  const servers = [await startServer([BARE]), await startServer(await collectArguments())]
  const [bareLoad, load] = await Promise.all(servers.map(({ port }) => openLoad(port, connections, requests)))
  const runRound = async (length) => ({ bare: await bareLoad.apply(length), ...(await load.apply(length)) })

  await runRound(warmUpSeconds)
  const rounds = []
  while (rounds.length < samples) rounds.push(await runRound(seconds))
  bareLoad.close()
  load.close()
  for (const server of servers) await server.stop()
  const medianOf = (figure) => median(rounds.map(figure))
  return {
    requestsPerSecond: medianOf((round) => round.requestsPerSecond),
    bareRequestsPerSecond: medianOf((round) => round.bare.requestsPerSecond),
    ratio: medianOf((round) => round.requestsPerSecond / round.bare.requestsPerSecond),
    p99Ms: medianOf((round) => round.p99Ms),
    bareP99Ms: medianOf((round) => round.bare.p99Ms),
    refusals: rounds.reduce((sum, round) => sum + round.refusals, 0),
  }
}
