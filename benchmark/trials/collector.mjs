// Load on examples/clickstream, which runs in its own process. Each connection posts one event, and waits for the
// answer before it posts the next.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { Agent, request } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { directoryOnDisk } from '../disk.mjs'
import { startSink } from '../server/start.mjs'
import { buildPool } from '../shapes.mjs'
import { percentile } from '../statistics.mjs'

const MAIN = fileURLToPath(new URL('../../examples/clickstream/main.mjs', import.meta.url))

function bodyOf({ event_id, event, time, user_id, session_id, url, referrer, ...rest }) {
  const who = { USER_ID: user_id?.toString(), SESSION_ID: session_id }
  return JSON.stringify({ EVENT_TYPE: event, ...who, PAGE_URL: url, REFERRER: referrer, PROPERTIES: rest })
}

async function startCollector({ properties }) {
  const directory = directoryOnDisk()
  const paths = { SNOWFLAKE_PROFILE: join(directory, 'profile.json'), SPOOL_DIR: join(directory, 'spool') }
  writeFileSync(paths.SNOWFLAKE_PROFILE, JSON.stringify(properties))
  const env = { ...process.env, ...paths, HOST: '127.0.0.1', PORT: '0' }
  const child = spawn(process.execPath, [MAIN], { env, stdio: ['ignore', 'pipe', 'inherit'] })
  process.prependListener('exit', () => child.kill('SIGKILL'))
  const exited = once(child, 'exit')
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), exited])
  const port = /^Listening on port (\d+)$/.exec(line)?.[1]
  if (!port) throw new Error('The collector did not start.')
  async function stop() {
    child.kill('SIGTERM')
    if ((await exited)[0] !== 0) throw new Error('The collector did not drain.')
  }
  return { port, stop }
}

export default async function collector({ connections = 64, seconds = 3, warmUpSeconds = 1, poolBytes = 4e6 }) {
  const bodies = buildPool('clickstream', { poolBytes }).rows.map(bodyOf)
  const { port, stop } = await startCollector(await startSink())
  const target = { host: '127.0.0.1', port, path: '/events', method: 'POST', agent: new Agent({ keepAlive: true }) }
  let posted = 0
  const post = () =>
    new Promise((resolve, reject) => {
      request(target, (response) => response.resume().on('end', () => resolve(response.statusCode)))
        .on('error', reject)
        .end(bodies[posted++ % bodies.length])
    })

  async function applyLoad(durationSeconds) {
    const startMs = performance.now()
    const latencies = []
    let refusals = 0
    async function keepPosting() {
      while (performance.now() - startMs < durationSeconds * 1000) {
        const sentMs = performance.now()
        if ((await post()) === 202) latencies.push(performance.now() - sentMs)
        else refusals++
      }
    }
    await Promise.all(Array.from({ length: connections }, keepPosting))
    const requestsPerSecond = (latencies.length * 1000) / (performance.now() - startMs)
    return { requestsPerSecond, p99Ms: percentile(latencies, 99), refusals }
  }

  await applyLoad(warmUpSeconds)
  const result = await applyLoad(seconds)
  await stop()
  return result
}
